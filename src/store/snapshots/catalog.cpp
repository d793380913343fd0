#include "store/snapshots/catalog.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <tuple>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/sizes.hpp"
#include "base/token.hpp"
#include "store/disk/layout.hpp"

namespace headrace::store {
namespace {

constexpr std::size_t kSequenceDigits = 16;

std::optional<Version> parse_version(const std::string& key, std::string_view folder) {
  if (folder.size() < kSequenceDigits + kTokenSize) return std::nullopt;
  Version version{key, folder.find("-complete-") == kSequenceDigits, 0,
                  std::string(folder.substr(folder.size() - kTokenSize))};
  std::from_chars(folder.data(), folder.data() + kSequenceDigits, version.sequence, 16);
  return version.folder_name() == folder && is_hex(version.token) ? std::optional(version) : std::nullopt;
}

Record read_copy(Disk& disk, const Version& version, const std::string& path) {
  Record record = decode_record(read_file(disk, path, kMiB), path);
  const SnapshotInfo& info = record.info;
  std::string key;
  succeeds_unless(Errc::invalid_argument, [&] { key = Name::parse(info.name).key(disk); });
  if (key != version.key || info.sequence != version.sequence || info.complete != version.complete) {
    fail(Errc::damaged, "{} belongs to another snapshot", path);
  }
  return record;
}

Snapshot read_version(Disk& disk, const Version& version) {
  Snapshot snapshot;
  snapshot.version = version;
  snapshot.info.name = version.key;
  snapshot.info.sequence = version.sequence;
  snapshot.info.complete = version.complete;
  snapshot.info.readable = false;
  for (const char* copy : kRecordCopies) {
    const std::string path = join_path(version.path(), copy);
    const auto reading = [&] { static_cast<Record&>(snapshot) = read_copy(disk, version, path); };
    if (const std::optional<Error> damage = damage_in(reading)) snapshot.bad_copies.push_back({path, damage->what()});
  }
  return snapshot;
}

bool older(const Version& a, const Version& b) { return std::tie(a.sequence, a.key) < std::tie(b.sequence, b.key); }

// A witness appears after its version and goes before it, so one that is still there after a vain look proves a loss.
std::vector<Version> lost_versions(Disk& disk, std::string_view prefix, const std::vector<std::string>& witnesses) {
  std::vector<Version> lost;
  for (auto next = std::lower_bound(witnesses.begin(), witnesses.end(), prefix);
       next != witnesses.end() && next->starts_with(prefix); ++next) {
    const std::string& witness = *next;
    const std::string key = witness.substr(0, witness.find('.'));
    if (!is_key(key) || key == witness) continue;
    const std::optional<Version> version = parse_version(key, std::string_view(witness).substr(key.size() + 1));
    if (version && !disk.status(version->path()) && disk.status(version->witness_path())) lost.push_back(*version);
  }
  return lost;
}

// The greatest of each key, oldest first.
std::vector<Version> current_versions(Disk& disk, std::string_view prefix) {
  std::map<std::string, Version> by_key;
  const auto offer = [&](const Version& version) {
    Version& greatest = by_key.try_emplace(version.key, version).first->second;
    greatest = std::max(greatest, version);
  };
  for (const std::string& key : list_keys(disk, prefix)) {
    for (const Version& version : list_version_folders(disk, key)) offer(version);
  }
  for (const Version& version : lost_versions(disk, prefix, disk.list(kPublished))) offer(version);
  std::vector<Version> versions;
  versions.reserve(by_key.size());
  for (const auto& [key, version] : by_key) versions.push_back(version);
  std::sort(versions.begin(), versions.end(), older);
  return versions;
}

std::optional<Snapshot> read_latest(Disk& disk, const Name& name) {
  while (true) {
    const std::vector<Version> versions = list_series(disk, name);
    if (versions.empty()) return std::nullopt;
    const auto complete = std::find_if(versions.rbegin(), versions.rend(), [](const Version& v) { return v.complete; });
    if (auto snapshot = read_snapshot(disk, (complete != versions.rend() ? *complete : versions.back()).key)) {
      return snapshot;
    }
  }
}

}  // namespace

std::string Version::folder_name() const {
  return fmt::format("{:0{}x}-{}-{}", sequence, kSequenceDigits, complete ? "complete" : "incomplete", token);
}

std::string Version::path() const { return fmt::format("{}/{}/{}", kSnapshots, key, folder_name()); }

std::string Version::witness_path() const { return fmt::format("{}/{}.{}", kPublished, key, folder_name()); }

std::vector<std::string> list_keys(Disk& disk, std::string_view prefix) {
  std::vector<std::string> keys = disk.list(kSnapshots);
  std::erase_if(keys, [&](const std::string& key) { return !is_key(key) || !key.starts_with(prefix); });
  return keys;
}

std::vector<Version> list_version_folders(Disk& disk, const std::string& key) {
  std::vector<Version> versions;
  // A listing that a replacement overtakes may show neither the old version nor the new, but the next one shows the
  // new.
  for (int pass = 0; pass < 2 && versions.empty(); ++pass) {
    for (const std::string& folder : disk.list(join_path(kSnapshots, key))) {
      if (const std::optional<Version> version = parse_version(key, folder)) versions.push_back(*version);
    }
  }
  std::sort(versions.begin(), versions.end());
  return versions;
}

std::vector<Version> list_versions(Disk& disk, const std::string& key, const std::vector<std::string>* witnesses) {
  std::vector<Version> versions = list_version_folders(disk, key);
  const std::vector<std::string> listed = witnesses == nullptr ? disk.list(kPublished) : std::vector<std::string>();
  for (const Version& lost : lost_versions(disk, key, witnesses == nullptr ? listed : *witnesses))
    versions.push_back(lost);
  std::sort(versions.begin(), versions.end());
  return versions;
}

std::vector<Version> list_series(Disk& disk, const Name& member) {
  return current_versions(disk, member.series_prefix(disk));
}

std::optional<Snapshot> read_snapshot(Disk& disk, const std::string& key) {
  while (true) {
    const std::vector<Version> versions = list_versions(disk, key);
    if (versions.empty()) return std::nullopt;
    Snapshot snapshot = read_version(disk, versions.back());
    if (snapshot.bad_copies.empty() || still_exists(disk, snapshot)) return snapshot;
  }
}

std::vector<Snapshot> read_snapshots(Disk& disk, std::string_view prefix) {
  std::vector<Snapshot> snapshots;
  for (const Version& version : current_versions(disk, prefix)) {
    std::optional<Snapshot> snapshot = read_version(disk, version);
    // It may only have been replaced or forgotten meanwhile.
    if (!snapshot->bad_copies.empty()) snapshot = read_snapshot(disk, version.key);
    if (snapshot) snapshots.push_back(std::move(*snapshot));
  }
  std::sort(snapshots.begin(), snapshots.end(),
            [](const Snapshot& a, const Snapshot& b) { return older(a.version, b.version); });
  return snapshots;
}

Snapshot find_snapshot(Disk& disk, std::string_view text) {
  const Name name = Name::parse(text);
  std::optional<Snapshot> snapshot = name.is_latest() ? read_latest(disk, name) : read_snapshot(disk, name.key(disk));
  if (snapshot && !snapshot->info.readable && !name.is_latest()) snapshot->info.name = text;
  if (!snapshot && is_key(text)) snapshot = read_snapshot(disk, std::string(text));
  if (snapshot) return *snapshot;
  fail(Errc::not_found, "{} has no snapshot '{}'{}; 'headrace list' shows the names", disk.location(), text,
       text == "latest" ? " outside a series (try SERIES/latest)" : "");
}

Snapshot open_snapshot(Disk& disk, std::string_view name) {
  Snapshot snapshot = find_snapshot(disk, name);
  if (!snapshot.info.readable) {
    fail(Errc::damaged, "snapshot '{}' has lost both copies of its record; use another snapshot, or forget this one",
         name);
  }
  return snapshot;
}

bool still_exists(Disk& disk, const Snapshot& snapshot) {
  const std::vector<Version> versions = list_versions(disk, snapshot.version.key);
  return !versions.empty() && versions.back() == snapshot.version;
}

void require_still_exists(Disk& disk, const Snapshot& snapshot) {
  if (still_exists(disk, snapshot)) return;
  fail(Errc::not_found, "snapshot '{}' was forgotten or replaced while it was being read", snapshot.info.name);
}

}  // namespace headrace::store
