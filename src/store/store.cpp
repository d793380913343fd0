#include "headrace/store.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/disk/config.hpp"
#include "store/snapshots/publish.hpp"
#include "store/tree/browse.hpp"

// The calls that need no pipeline. The others have files of their own.
namespace headrace {
namespace {

using store::Snapshot;

std::vector<std::string> forget_all(store::Disk& disk, const std::vector<Snapshot>& snapshots,
                                    const ForgetOptions& options) {
  std::vector<std::string> names;
  std::vector<store::Version> versions;
  std::set<std::string> seen;
  for (const Snapshot& snapshot : snapshots) {
    if (!seen.insert(snapshot.version.key).second) continue;
    versions.push_back(snapshot.version);
    names.push_back(snapshot.info.name);
  }
  if (!options.dry_run) store::forget_versions(disk, versions);
  return names;
}

}  // namespace

Store::Store(const std::filesystem::path& folder, Execution execution, Credentials credentials)
    : Store(store::open_posix_disk(folder), std::move(execution), std::move(credentials)) {}

Store::Store(std::shared_ptr<store::Disk> disk, Execution execution, Credentials credentials)
    : disk_(std::make_shared<store::ProtectedDisk>(std::move(disk), std::move(credentials))),
      execution_(std::move(execution)) {}

Protection Store::protection() const {
  const std::optional<store::Features> features = store::read_features(*disk_);
  if (!features) store::fail_no_store(*disk_);
  return features->key ? Protection{true, features->parity, features->key->cost} : Protection{false, features->parity};
}

void Store::init(const Protection& protection) const {
  store::check_protection(protection);
  if (store::read_features(*disk_) || !store::prepare_for_writing(*disk_, protection)) {
    fail(Errc::already_exists, "{} is a store already; use it as it is, or name a new folder", disk_->location());
  }
}

std::vector<SnapshotInfo> Store::list() const {
  store::require_store(*disk_);
  std::vector<SnapshotInfo> infos;
  for (const Snapshot& snapshot : store::read_snapshots(*disk_)) infos.push_back(snapshot.info);
  const auto series = [](std::string_view name) { return name.substr(0, name.rfind('/') + 1); };
  std::stable_sort(infos.begin(), infos.end(),
                   [&](const auto& a, const auto& b) { return series(a.name) < series(b.name); });
  return infos;
}

SnapshotInfo Store::snapshot(std::string_view name) const {
  store::require_store(*disk_);
  return store::open_snapshot(*disk_, name).info;
}

void Store::list(std::string_view name, const std::function<void(const EntryInfo&)>& report) const {
  store::require_store(*disk_);
  const Snapshot snapshot = store::open_snapshot(*disk_, name);
  store::Index index(*disk_);
  store::ChunkReader reader(index);
  store::reading(*disk_, snapshot, [&] {
    store::walk_tree(reader.getter(), snapshot.root, [&](const std::string& path, const store::Entry& entry) {
      const store::Metadata& metadata = entry.metadata;
      report({path, entry.kind, entry.kind == EntryKind::folder ? 0 : entry.content.size, metadata.mode, metadata.uid,
              metadata.gid, metadata.modified, entry.kind == EntryKind::symlink ? entry.target : "",
              entry.sharding.type, entry.sharding.shape});
    });
  });
}

void Store::diff(std::string_view from, std::string_view to, const std::function<void(const Change&)>& report) const {
  store::require_store(*disk_);
  const Snapshot before = store::open_snapshot(*disk_, from);
  const Snapshot after = store::open_snapshot(*disk_, to);
  store::Index index(*disk_);
  store::ChunkReader reader(index);
  try {
    store::diff_trees(reader.getter(), before.root, after.root, report);
  } catch (const Error& error) {
    if (error.code() != Errc::damaged) throw;
    store::require_still_exists(*disk_, before);
    store::require_still_exists(*disk_, after);
    throw;
  }
}

std::vector<std::string> Store::forget(const std::vector<std::string>& names, const ForgetOptions& options) const {
  store::require_store(*disk_);
  std::vector<Snapshot> snapshots;
  snapshots.reserve(names.size());
  for (const std::string& text : names) {
    const Snapshot& snapshot = snapshots.emplace_back(store::find_snapshot(*disk_, text));
    const store::Name name = store::Name::parse(text);
    if (!name.is_latest()) continue;
    if (const auto series = store::list_series(*disk_, name);
        !series.empty() && series.back().key != snapshot.version.key) {
      fail(Errc::invalid_argument,
           "'{}' stands for '{}', but there is a newer, incomplete snapshot; name the one to forget", text,
           snapshot.info.name);
    }
  }
  return forget_all(*disk_, snapshots, options);
}

std::vector<std::string> Store::keep_last(std::uint64_t count, std::string_view series,
                                          const ForgetOptions& options) const {
  if (count == 0) {
    fail(Errc::invalid_argument, "keeping the last 0 would forget every snapshot; if you mean that, name them");
  }
  const store::Name member =
      store::Name::parse(series.empty() || series.ends_with('/') ? std::string(series) : std::string(series) + '/');
  store::require_store(*disk_);
  std::vector<Snapshot> newest_first = store::read_snapshots(*disk_, member.series_prefix(*disk_));
  std::reverse(newest_first.begin(), newest_first.end());
  std::vector<Snapshot> old;
  std::uint64_t newer = 0;
  std::uint64_t newer_complete = 0;
  for (const Snapshot& snapshot : newest_first) {
    if (!snapshot.info.readable) continue;
    if ((snapshot.info.complete ? newer_complete++ : newer) >= count) old.push_back(snapshot);
    ++newer;
  }
  return forget_all(*disk_, {old.rbegin(), old.rend()}, options);
}

}  // namespace headrace
