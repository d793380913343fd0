#include "store/snapshots/publish.hpp"

#include <array>
#include <ctime>

#include "base/error.hpp"
#include "base/file.hpp"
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
  if (!succeeds_unless(Errc::not_found, [&] { disk.sync_folder(folder); })) disk.sync_folder(kSnapshots);
}

// The tombstone is durable before the records go, or a power cut could leave what looks like damage.
void bury(Disk& disk, const Version& version) {
  succeeds_unless(Errc::not_found, [&] { disk.rename(version.path(), version.path().append(kTombstone)); });
  sync_if_there(disk, join_path(kSnapshots, version.key));
}

// False where another process got in the way.
bool try_to_publish(Disk& disk, Lease& lease, const Version& version, bool first, const Bytes& record) {
  const std::string outer = lease.path(lease.new_id());
  const std::string inner = first ? join_path(outer, version.folder_name()) : outer;
  disk.make_folder(outer);
  disk.make_folder(inner);
  for (const char* copy : kRecordCopies) write_file(disk, join_path(inner, copy), record);
  disk.sync_folder(inner);
  if (first) disk.sync_folder(outer);

  const std::string folder = join_path(kSnapshots, version.key);
  const auto renaming = [&] { disk.rename(outer, first ? folder : version.path()); };
  if (!succeeds_unless(first ? Errc::already_exists : Errc::not_found, renaming)) return false;
  if (!first) sync_if_there(disk, folder);
  disk.sync_folder(kSnapshots);
  return true;
}

[[noreturn]] void fail_in_use(Disk& disk, const Name& name) {
  fail(Errc::already_exists, "{} already has a snapshot '{}'; choose another name, or pass --replace", disk.location(),
       name.text());
}

}  // namespace

void require_unused(Disk& disk, const Name& name) {
  if (!list_versions(disk, name.key()).empty()) fail_in_use(disk, name);
}

void publish(Disk& disk, Lease& lease, const Name& wanted, bool replace, Record& record) {
  SnapshotInfo& info = record.info;
  const std::uint64_t chunk_bytes = info.stored_bytes;
  Name name = wanted;
  for (int labels = 1, attempts = 1;;) {
    if (wanted.label.empty()) name.label = time_label(info.time, labels);
    const std::vector<Version> versions = list_versions(disk, name.key());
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
    if (versions.empty()) tidy_key(disk, name.key());

    const std::vector<Version> series = list_series(disk, name);
    info.name = name.text();
    info.sequence = series.empty() ? 1 : series.back().sequence + 1;
    info.stored_bytes = chunk_bytes + kRecordCopies.size() * encode_record(record).size();
    const Version version{name.key(), info.complete, info.sequence, lease.token()};
    if (try_to_publish(disk, lease, version, versions.empty(), encode_record(record))) break;
    lease.require_held();
    if (++attempts > kMostAttempts) {
      fail(Errc::io, "publish '{}': something that is no snapshot keeps {}/{}/{} occupied; move it away", name.text(),
           disk.location(), kSnapshots, name.key());
    }
  }
  try {
    tidy_key(disk, name.key());
  } catch (const Error&) {
    // The snapshot is safe and must be reported so. gc tidies up.
  }
}

void forget_version(Disk& disk, const Version& version) {
  // The least first, so that a version that was replaced never comes back.
  for (const Version& each : list_versions(disk, version.key)) {
    if (each <= version) bury(disk, each);
  }
  tidy_key(disk, version.key);
}

void tidy_key(Disk& disk, const std::string& key) {
  const std::string folder = join_path(kSnapshots, key);
  std::vector<Version> versions = list_versions(disk, key);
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

}  // namespace headrace::store
