#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "store/disk/disk.hpp"
#include "store/disk/layout.hpp"
#include "store/snapshots/name.hpp"
#include "store/snapshots/record.hpp"

// Finds snapshots. Each name has a folder, snapshots/KEY, and each time that it was saved a folder in that, which holds
// the record twice. So one rename publishes or forgets both copies. A witness in published/ outlives the loss of either
// folder, which then shows as damage too.
namespace headrace::store {

inline constexpr std::string_view kTombstone = ".forgotten";
inline constexpr std::string_view kPending = ".pending";

struct Version {
  std::string key;
  // In order of rank: of several versions with one key, the greatest is the snapshot.
  bool complete = true;
  std::uint64_t sequence = 0;
  std::string token;

  [[nodiscard]] std::string folder_name() const;
  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::string witness_path() const;

  friend auto operator<=>(const Version&, const Version&) = default;
};

struct Snapshot : Record {
  Version version;
  std::vector<Problem> bad_copies;
};

// Those of one series, or with an empty prefix of all.
std::vector<std::string> list_keys(Disk& disk, std::string_view prefix = {});
// In order of rank. The first gives only those that have a folder; the second also those that have lost it, which
// takes a listing of all the witnesses, unless it is given one.
std::vector<Version> list_version_folders(Disk& disk, const std::string& key);
std::vector<Version> list_versions(Disk& disk, const std::string& key,
                                   const std::vector<std::string>* witnesses = nullptr);
// The greatest version of each name in a series, oldest first, without reading any record.
std::vector<Version> list_series(Disk& disk, const Name& member);

// Nothing where it does not exist. Where both copies are lost, the result is not `readable`.
std::optional<Snapshot> read_snapshot(Disk& disk, const std::string& key);
// Oldest first.
std::vector<Snapshot> read_snapshots(Disk& disk, std::string_view prefix = {});

// Takes a name, "latest" or the stand-in name of an unreadable snapshot. Throws Errc::not_found.
Snapshot find_snapshot(Disk& disk, std::string_view name);
// As that, but also throws Errc::damaged.
Snapshot open_snapshot(Disk& disk, std::string_view name);

// Tells damage from the traces of a gc that rightly took a forgotten snapshot from under a reader.
bool still_exists(Disk& disk, const Snapshot& snapshot);
void require_still_exists(Disk& disk, const Snapshot& snapshot);

// Runs `read`, and lays the damage that it throws at the right door.
template <class Read>
auto reading(Disk& disk, const Snapshot& snapshot, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.code() != Errc::damaged) throw;
    require_still_exists(disk, snapshot);
    throw Error(Errc::damaged, "snapshot '" + snapshot.info.name + "' is damaged: " + error.what());
  }
}

}  // namespace headrace::store
