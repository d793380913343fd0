#include <set>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "headrace/store.hpp"
#include "store/chunks/damage_notes.hpp"
#include "store/chunks/index.hpp"
#include "store/disk/config.hpp"
#include "store/disk/layout.hpp"
#include "store/snapshots/catalog.hpp"
#include "store/upkeep/alone.hpp"
#include "store/upkeep/gc.hpp"
#include "store/upkeep/inventory.hpp"

namespace headrace {
namespace store {
namespace {

// Each file is replaced by one rename out of the lease, with what it should hold. No gc runs meanwhile, so no pack is
// renamed from under us. Whatever else goes is a record, whose folder has then gone too, or a run, which may come back.
class Repairer {
 public:
  Repairer(ProtectedDisk& disk, Lease& lease, const Execution& execution, std::set<std::string>& repaired)
      : disk_(disk), lease_(lease), meter_(execution.progress), repaired_(repaired) {}

  void repair() {
    mend_config();
    mend_stripes();
    mend_records();
    mend_index();
  }

 private:
  void replace(const std::string& path, const std::function<bool(const std::string& draft)>& write) {
    // It ends as the path does, since parity's checks depend on that.
    const std::filesystem::path place(path);
    const std::string folder =
        place.has_parent_path() ? lease_.path(place.parent_path().filename().native()) : lease_.path("root");
    const std::string draft = join_path(folder, place.filename().native());
    const auto replacing = [&] {
      disk_.list(place.parent_path());  // Which refuses a symlink.
      disk_.make_folder(folder);
      if (!write(draft)) return;
      disk_.rename(draft, path);
      disk_.sync_folder(place.parent_path());
      repaired_.insert(path);
    };
    if (!succeeds_unless(Errc::not_found, replacing)) lease_.require_held();
    disk_.remove(draft);
  }

  void replace(Disk& disk, const std::string& path, const Bytes& contents) {
    replace(path, [&](const std::string& draft) { return write_file(disk, draft, contents), true; });
  }

  void mend_config() {
    for (const Problem& problem : check_config(disk_))
      replace(disk_.bare(), problem.path, encode_config(read_features(disk_).value()));
  }

  void mend_stripes() {
    if (read_features(disk_).value().parity == Parity{}) return;
    const std::vector<std::string> paths = list_files(disk_);
    std::uint64_t total = 0;
    for (const std::string& path : paths) total += disk_.status(path).value_or(Disk::Status{}).size;
    meter_.begin("repairing", total);
    for (const std::string& path : paths) {
      std::unique_ptr<StripedFile> file;
      // What cannot be opened is for the check at the end to report.
      if (damage_in([&] { file = disk_.open_stripes(path); })) continue;
      // A block that could not be read may yet come back, so its file stays.
      const auto gains = [](StripedFile::Damage damage) { return damage.blocks > damage.lost && !damage.may_pass; };
      if (gains(file->examine())) {
        replace(path, [&](const std::string& draft) {
          const auto output = disk_.bare().create(draft);
          const bool still_gains = gains(file->examine(output.get()));
          output->finish();
          return still_gains;
        });
      }
      meter_.advance(disk_.status(path).value_or(Disk::Status{}).size);
    }
  }

  void mend_records() {
    for (const Snapshot& snapshot : read_snapshots(disk_)) {
      if (!snapshot.info.readable) continue;
      for (const Problem& problem : snapshot.bad_copies) replace(disk_, problem.path, encode_record(snapshot));
    }
  }

  // The index takes the packs' own tables where a run is bad, and drops the run once another lists them.
  void mend_index() {
    Index index(disk_, &lease_);
    const auto bad_runs = index.check_runs([&] { meter_.advance(0); });
    index.flush();
    disk_.sync_folder(kIndex);
    for (const auto& [path, reason] : bad_runs) {
      if (!disk_.status(path)) repaired_.insert(path);
    }
    if (index.written_bytes() > 0) repaired_.insert(kIndex);
  }

  ProtectedDisk& disk_;
  Lease& lease_;
  ProgressMeter meter_;
  std::set<std::string>& repaired_;
};

}  // namespace
}  // namespace store

RepairReport Store::repair() const {
  using namespace store;
  require_store(*disk_);
  std::set<std::string> repaired;
  for (const Problem& problem : check_config(*disk_)) repaired.insert(problem.path);
  prepare_for_writing(*disk_);
  const auto alone = [&](const std::function<void(Lease&)>& work) {
    if (run_alone(*disk_, work)) return;
    fail(Errc::busy, "a gc or another repair is running in {}; try again when it has ended", disk_->location());
  };
  alone([&](Lease& lease) { Repairer(*disk_, lease, execution_, repaired).repair(); });
  VerifyReport after = verify();

  // While something is lost, its pack stays as it is, for whoever may yet get more out of it.
  if (after.lost.empty() && !read_damage_notes(*disk_).empty()) {
    alone([&](Lease& lease) {
      for (const std::string& path : replace_damaged_packs(*disk_, lease, execution_)) repaired.insert(path);
    });
    after = verify();
  }
  return {{repaired.begin(), repaired.end()}, after};
}

}  // namespace headrace
