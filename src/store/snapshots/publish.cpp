#include "store/snapshots/publish.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/error.hpp"
#include "base/file.hpp"
#include "store/disk/config.hpp"
#include "store/disk/layout.hpp"

namespace headrace::store {
namespace {

// Each attempt that fails means that a rival succeeded, unless a stray file is in the way.
constexpr int kMostAttempts = 1000;

// Without colons, which some file systems and tools dislike.
std::string time_label(Timestamp time, int attempt) {
  std::tm parts{};
  const std::time_t seconds = time.seconds;
  ::gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  const std::string label(text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H%M%SZ", &parts));
  return attempt == 1 ? label : fmt::format("{}-{}", label, attempt);
}

void sync_if_there(Disk& disk, const std::string& folder) {
  if (succeeds_unless(Errc::not_found, [&] { disk.sync_folder(folder); })) return;
  succeeds_unless(Errc::not_found, [&] { disk.sync_folder(kSnapshots); });
}

std::string pending_witness(const Version& version) { return version.witness_path().append(kPending); }

// Each step is durable before the next, or a power cut could leave what looks like damage. The pending witness goes
// first, so that a save that is still finishing cannot put the witness back.
void bury(Disk& disk, const Version& version) {
  disk.remove(pending_witness(version));
  disk.remove(version.witness_path());
  succeeds_unless(Errc::not_found, [&] { disk.sync_folder(kPublished); });
  succeeds_unless(Errc::not_found, [&] { disk.rename(version.path(), version.path().append(kTombstone)); });
  sync_if_there(disk, join_path(kSnapshots, version.key));
}

// Clears away what replacing or forgetting left under a key.
void tidy_key(Disk& disk, const std::string& key) {
  const std::string folder = join_path(kSnapshots, key);
  std::vector<Version> versions = list_version_folders(disk, key);
  if (versions.size() > 1) {
    // What replaced them must outlast them.
    sync_if_there(disk, folder);
    versions.pop_back();
    for (const Version& replaced : versions) bury(disk, replaced);
  }
  for (const std::string& name : disk.list(folder)) {
    if (!name.ends_with(kTombstone)) continue;
    sync_if_there(disk, folder);
    remove_tree(disk, join_path(folder, name));
  }
  // Only if it is empty.
  if (versions.empty()) disk.remove(folder);
}

void bear_witness(Disk& disk, const Version& version) {
  disk.sync_folder(kSnapshots);
  succeeds_unless(Errc::not_found, [&] { disk.rename(pending_witness(version), version.witness_path()); });
  disk.sync_folder(kPublished);
}

// False where another process got in the way.
bool try_to_publish(Disk& disk, Lease& lease, const Version& version, bool first, const Bytes& record) {
  const std::string outer = lease.path(lease.new_id());
  const std::string inner = join_path(outer, version.folder_name());
  disk.make_folder(outer);
  disk.make_folder(inner);
  for (const char* copy : kRecordCopies) write_file(disk, join_path(inner, copy), record);
  disk.sync_folder(inner);
  if (first) disk.sync_folder(outer);
  disk.make_folder(pending_witness(version));

  const std::string folder = join_path(kSnapshots, version.key);
  const auto renaming = [&] { first ? disk.rename(outer, folder) : disk.rename(inner, version.path()); };
  if (!succeeds_unless(first ? Errc::already_exists : Errc::not_found, renaming)) {
    disk.remove(pending_witness(version));
    return false;
  }
  if (!first) sync_if_there(disk, folder);
  bear_witness(disk, version);
  return true;
}

void forget_version(Disk& disk, const Version& version, const std::vector<std::string>& witnesses) {
  const std::vector<Version> versions = list_versions(disk, version.key, &witnesses);
  // Once it has gone the name starts afresh, so what is there now may rank lower and yet be newer.
  if (!std::binary_search(versions.begin(), versions.end(), version)) {
    return sync_if_there(disk, join_path(kSnapshots, version.key));
  }
  // The least first, so that a version that was replaced never comes back.
  for (const Version& each : versions) {
    if (each <= version) bury(disk, each);
  }
  tidy_key(disk, version.key);
}

[[noreturn]] void fail_in_use(Disk& disk, const Name& name) {
  fail(Errc::already_exists, "{} already has a snapshot '{}'; choose another name, or ask to replace it (--replace)",
       disk.location(), name.text());
}

}  // namespace

Name name_for_saving(std::string_view text) {
  Name name = Name::parse(text);
  if (name.is_latest()) {
    fail(Errc::invalid_argument, "'latest' always stands for the newest snapshot; choose another name");
  }
  return name;
}

Ref admit_save(ProtectedDisk& disk, const Name& name, bool replace, std::string_view parent) {
  if (!store_exists(disk)) {
    if (parent.empty()) return {};
    fail(Errc::not_found, "{} has no snapshot '{}' to be the parent, since it is not a store yet; leave the parent out",
         disk.location(), parent);
  }
  if (!replace && !name.label.empty() && !list_versions(disk, name.key(disk)).empty()) fail_in_use(disk, name);
  if (!parent.empty()) return open_snapshot(disk, parent).root;
  const std::vector<Version> series = list_series(disk, name);
  const std::optional<Snapshot> newest = series.empty() ? std::nullopt : read_snapshot(disk, series.back().key);
  return newest ? newest->root : Ref{};
}

Timestamp now() {
  timespec time{};
  ::clock_gettime(CLOCK_REALTIME, &time);
  return {time.tv_sec, static_cast<std::uint32_t>(time.tv_nsec)};
}

void publish(Disk& disk, Lease& lease, const Name& wanted, bool replace, Record& record) {
  SnapshotInfo& info = record.info;
  const std::uint64_t chunk_bytes = info.stored_bytes;
  Name name = wanted;
  for (int labels = 1, attempts = 1;;) {
    if (wanted.label.empty()) name.label = time_label(info.time, labels);
    const std::vector<Version> versions = list_versions(disk, name.key(disk));
    if (!versions.empty() && wanted.label.empty()) {
      ++labels;
      continue;
    }
    if (!versions.empty() && !replace) fail_in_use(disk, name);
    if (!versions.empty() && versions.back().complete && !info.complete) {
      name = Name::parse(name.text() + ".incomplete");
      continue;
    }
    // A tombstone would keep the folder from being replaced.
    const bool first = versions.empty() || list_version_folders(disk, name.key(disk)).empty();
    if (first) tidy_key(disk, name.key(disk));

    const std::vector<Version> series = list_series(disk, name);
    info.name = name.text();
    info.sequence = series.empty() ? 1 : series.back().sequence + 1;
    info.stored_bytes = chunk_bytes + kRecordCopies.size() * disk.stored_size(encode_record(record).size());
    const Version version{name.key(disk), info.complete, info.sequence, lease.token()};
    if (try_to_publish(disk, lease, version, first, encode_record(record))) break;
    lease.require_held();
    if (++attempts > kMostAttempts) {
      fail(Errc::io, "publish '{}': something that is no snapshot keeps {}/{}/{} occupied; move it away", name.text(),
           disk.location(), kSnapshots, name.key(disk));
    }
  }
  try {
    tidy_key(disk, name.key(disk));
  } catch (const Error&) {
    // The snapshot is safe and must be reported so. gc tidies up.
  }
}

void finish_publishing(Disk& disk, const Version& version) {
  sync_if_there(disk, join_path(kSnapshots, version.key));
  bear_witness(disk, version);
}

void forget_versions(Disk& disk, const std::vector<Version>& versions) {
  const std::vector<std::string> witnesses = disk.list(kPublished);
  for (const Version& version : versions) forget_version(disk, version, witnesses);
}

void tidy_snapshots(Disk& disk) {
  for (const std::string& key : list_keys(disk)) tidy_key(disk, key);
  disk.sync_folder(kSnapshots);
  const std::vector<std::string> witnesses = disk.list(kPublished);
  const std::vector<LeaseName> running = peek_at_leases(disk);
  for (const std::string& witness : witnesses) {
    const auto is_its_writer = [&](const LeaseName& lease) { return witness.find(lease.token) != std::string::npos; };
    if (witness.ends_with(kPending) && std::none_of(running.begin(), running.end(), is_its_writer)) {
      disk.remove(join_path(kPublished, witness));
    }
  }
}

}  // namespace headrace::store
