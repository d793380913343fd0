#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "device/backend.hpp"
#include "headrace/store.hpp"
#include "store/disk/config.hpp"
#include "store/input/choose_device.hpp"
#include "store/restore/conflicts.hpp"
#include "store/restore/file_writer.hpp"
#include "store/restore/state_files.hpp"
#include "store/snapshots/catalog.hpp"

namespace headrace {
namespace store {
namespace {

namespace fs = std::filesystem;

class Restorer {
 public:
  Restorer(FolderReader& source, ChunkReader& reader, ThreadPool& workers, PosixFile destination, bool overwrite,
           ProgressMeter& meter)
      : source_(source),
        destination_(std::make_shared<PosixFile>(std::move(destination))),
        overwrite_(overwrite),
        meter_(meter),
        files_(reader, workers, overwrite, tally_, meter) {}

  // Folders come last, and the deepest first: filling one changes its time, and its mode may lock us out.
  RestoreReport restore(const Ref& root, const Selection& selection) {
    Salvage found = source_.salvage(root);
    if (found.damage && found.entries.empty()) throw Error(*found.damage);
    if (found.damage && !selection.is_met_by(found.entries)) tally_.damaged(".", found.damage->what());
    restore_entries(std::move(found.entries), selection, destination_, {}, 0);
    files_.wait();
    for (const Problem& problem : tally_.report().damaged) missing_.insert(problem.path);
    for (auto& [place, first] : later_names_) restore_link(std::move(place), first);
    files_.wait();
    for (const Place& folder : folders_) apply_metadata(*reopen(folder.path), folder, tally_);
    return tally_.report();
  }

 private:
  void restore_entries(std::vector<Entry> entries, const Selection& selection,
                       const std::shared_ptr<const PosixFile>& folder, const std::string& path, std::size_t depth) {
    meter_.advance(0);
    for (Entry& entry : entries) {
      const Selection* part = selection.within(entry.name);
      if (part == nullptr) continue;
      Place place{folder, join_path(path, entry.name), std::move(entry)};
      if (place.entry.kind == EntryKind::folder) {
        restore_folder(std::move(place), *part, descend(depth));
      } else if (place.entry.kind == EntryKind::unsaved) {
        tally_.warn(place.path, "was not saved: " + place.entry.target);
      } else if (place.entry.kind == EntryKind::array) {
        tally_.damaged(place.path, "is an array, which a snapshot of files cannot hold");
      } else if (!defer_if_linked(place)) {
        restore_alone(std::move(place));
      }
    }
  }

  void restore_folder(Place place, const Selection& selection, std::size_t depth) {
    Salvage found = source_.salvage(place.entry.content);
    if (found.damage && !selection.is_met_by(found.entries)) tally_.damaged(place.path, found.damage->what());
    if (found.damage && found.entries.empty()) return;
    // A folder that is there already, and is only on the way to what was asked for, stays as it is.
    const std::optional<struct stat> there =
        selection.everything() ? std::nullopt : place.folder->child_status(place.entry.name);
    const bool passing = there && S_ISDIR(there->st_mode);
    const auto opened =
        std::make_shared<PosixFile>(passing ? place.folder->open_child(place.entry.name, kOpenFolder)
                                            : enter_folder(*place.folder, place.entry.name, overwrite_));
    restore_entries(std::move(found.entries), selection, opened, place.path, depth);
    place.folder.reset();
    if (!passing) folders_.push_back(std::move(place));
  }

  void restore_alone(Place place) {
    if (place.entry.kind == EntryKind::file) return files_.write(std::move(place));
    if (!place_special(place, overwrite_, tally_)) missing_.insert(place.path);
  }

  // An inode may have been changed or reused between the reading of two names, so they must agree in everything.
  bool defer_if_linked(Place& place) {
    if (!place.entry.linked) return false;
    const auto [known, is_first] = first_names_.try_emplace(place.entry.inode, Place{nullptr, place.path, place.entry});
    const Place& first = known->second;
    if (is_first || !first.entry.same_contents(place.entry) || first.entry.metadata != place.entry.metadata) {
      return false;
    }
    place.folder.reset();
    later_names_.emplace_back(std::move(place), &first);
    return true;
  }

  void restore_link(Place place, const Place* first) {
    place.folder = reopen(fs::path(place.path).parent_path());
    if (missing_.contains(first->path)) return restore_alone(std::move(place));
    if (!place_hard_link(place, *reopen(fs::path(first->path).parent_path()), first->entry.name, overwrite_)) {
      tally_.warn(place.path, fmt::format("could not be linked to {}, so it is a copy", first->path));
      return restore_alone(std::move(place));
    }
    if (place.entry.kind == EntryKind::file) tally_.restored_file(place.entry.content.size);
    meter_.advance(place.entry.content.size);
  }

  [[nodiscard]] std::shared_ptr<const PosixFile> reopen(const fs::path& path) const {
    std::shared_ptr<const PosixFile> folder = destination_;
    for (const fs::path& name : path) folder = std::make_shared<PosixFile>(folder->open_child(name, kOpenFolder));
    return folder;
  }

  FolderReader& source_;
  const std::shared_ptr<const PosixFile> destination_;
  const bool overwrite_;
  ProgressMeter& meter_;
  Tally tally_;
  std::vector<Place> folders_;
  std::map<Inode, Place> first_names_;
  std::vector<std::pair<Place, const Place*>> later_names_;
  std::set<std::string> missing_;
  FileWriter files_;
};

PosixFile open_destination(const fs::path& destination) {
  std::error_code error;
  if (fs::exists(destination, error) && !fs::is_directory(destination, error)) {
    fail(Errc::already_exists, "{} is not a folder; name a folder to restore into", destination.native());
  }
  if (fs::create_directories(destination, error); error) fail_system("create", destination.native(), error.value());
  return PosixFile::open(destination, O_PATH | O_DIRECTORY);
}

}  // namespace
}  // namespace store

RestoreReport Store::restore(std::string_view name, const std::filesystem::path& destination,
                             const RestoreOptions& options) const {
  using namespace store;
  if (destination.empty()) fail(Errc::invalid_argument, "the destination is empty; name a folder to restore into");
  require_store(*disk_);
  const std::uint64_t rebuilt_before = disk_->rebuilt_blocks();
  const Snapshot snapshot = open_snapshot(*disk_, name);
  const Device device = given_or_host(execution_);
  ProgressMeter meter(execution_.progress);
  const auto conclude = [&](RestoreReport report) {
    if (!report.damaged.empty()) require_still_exists(*disk_, snapshot);
    report.snapshot = snapshot.info;
    report.used_parity = disk_->rebuilt_blocks() > rebuilt_before;
    return report;
  };
  if (snapshot.info.kind == SnapshotKind::state) {
    OpenCheckpoint checkpoint(disk_, snapshot);
    return conclude(restore_state(
        checkpoint, [&] { return open_destination(destination); }, options, device, meter));
  }
  Index index(*disk_);
  ChunkReader reader(index, device);
  const GetChunk get = reader.getter();

  return reading(*disk_, snapshot, [&] {
    const Selection selection = Selection::of(options.only, get, snapshot.root, snapshot.info.name);
    FolderReader sizing(get, snapshot.root);
    meter.begin("restoring", options.only.empty() ? snapshot.info.bytes : selection.bytes(sizing, snapshot.root));
    PosixFile folder = open_destination(destination);
    require_no_conflicts(get, snapshot.root, selection, folder, options.overwrite, disk_->location());
    FolderReader source(get, snapshot.root);
    return conclude(Restorer(source, reader, device.backend().workers(), std::move(folder), options.overwrite, meter)
                        .restore(snapshot.root, selection));
  });
}

}  // namespace headrace
