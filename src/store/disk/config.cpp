#include "store/disk/config.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "kernels/codes/host/erasure.hpp"
#include "store/disk/layout.hpp"
#include "store/disk/lease.hpp"

namespace headrace::store {
namespace {

// In the order of their creation. Whoever publishes the first has created the store.
constexpr std::array<const char*, 2> kCopies = {"config.twin", "config"};

Bytes read_copy(Disk& disk, const char* name) { return read_file(disk, name, 2 * kMiB); }

// With parity each block is a copy of its own, whatever has become of the rest of the file.
Features read_one_config(Disk& disk, const char* name) {
  std::optional<Features> features;
  const std::optional<Error> damage =
      damage_in([&] { features = decode_config(read_copy(disk, name), name, disk.location()); });
  if (features) return *features;
  const auto file = disk.open(name);
  Bytes block(kParityBlock);
  for (std::uint64_t number = 0; number < std::min<std::uint64_t>(file->size() / kParityBlock, kernels::kMostStripes);
       ++number) {
    const auto reading = [&] {
      file->read(number * kParityBlock, block);
      features = decode_config(block, name, disk.location());
    };
    if (!damage_in(reading)) return *features;
  }
  throw Error(*damage);
}

std::optional<Features> read_config(Disk& disk) {
  std::array<std::optional<Features>, kCopies.size()> copies;
  for (std::size_t i = 0; i < copies.size(); ++i) damage_in([&] { copies[i] = read_one_config(disk, kCopies[i]); });
  // Mending one from the other could destroy the only key.
  if (copies[0] && copies[1] && copies[0] != copies[1]) {
    fail(Errc::damaged,
         "config and config.twin in {} are those of different stores; move away the one that was put there",
         disk.location());
  }
  return copies[0] ? copies[0] : copies[1];
}

// Empty, but for what a creation leaves before its first copy of the config.
bool is_unused(Disk& disk, const std::vector<std::string>& names) {
  return std::all_of(names.begin(), names.end(), [&](const std::string& name) {
    if (name != kLeases) return name == "lost+found";
    const std::vector<std::string> leases = disk.list(kLeases);
    return disk.status(kLeases).value_or(Disk::Status{}).folder &&
           std::all_of(leases.begin(), leases.end(), is_lease_name);
  });
}

}  // namespace

std::optional<Features> read_features(ProtectedDisk& disk) {
  const std::optional<Disk::Status> status = disk.status("");
  if (!status) return std::nullopt;
  if (!status->folder) {
    fail(Errc::not_a_store, "{} is a file, not a store; name a store or a new folder", disk.location());
  }
  // Listed first: what a concurrent creation adds to the list, it adds after the config.
  const std::vector<std::string> names = disk.list("");
  if (const std::optional<Features> features = read_config(disk.bare())) return features;
  if (is_unused(disk, names)) return std::nullopt;
  const auto has = [&](const char* name) { return std::binary_search(names.begin(), names.end(), name); };
  if (has(kCopies[0]) || (has(kPacks) && has(kSnapshots) && has(kLeases))) {
    fail(Errc::damaged, "{} has lost both config and config.twin; put back a copy of either, from this very store",
         disk.location());
  }
  fail(Errc::not_a_store, "{} is not a store and is not empty; name a store or a new folder", disk.location());
}

bool store_exists(ProtectedDisk& disk) {
  const std::optional<Features> features = read_features(disk);
  if (features) disk.adopt(*features);
  return features.has_value();
}

void require_store(ProtectedDisk& disk) {
  if (!store_exists(disk)) fail_no_store(disk);
}

void fail_no_store(const Disk& disk) {
  fail(Errc::not_a_store, "there is no store at {}; check the path, or save to create it", disk.location());
}

bool prepare_for_writing(ProtectedDisk& disk, const Protection& wanted) {
  std::optional<Features> fresh;
  if (!store_exists(disk)) {
    fresh = disk.make_features(wanted);
    disk.make_folder("");
  }
  bool created = false;
  for (const char* name : kCopies) {
    if (disk.status(name)) continue;
    const std::optional<Features> found = read_config(disk.bare());
    if (!found && !fresh) fail_no_store(disk);
    Lease lease(disk.bare(), Lease::Purpose::save);
    lease.guard([&] {
      write_file(disk.bare(), lease.path(name), encode_config(found ? *found : *fresh));
      if (succeeds_unless(Errc::already_exists, [&] { disk.rename_new(lease.path(name), name); })) created |= !found;
    });
    disk.sync_folder("");
  }
  if (fresh) {
    require_store(disk);
    if (fresh->key && !disk.key_for_names()) {
      fail(Errc::already_exists, "another process has just made {} a store, without encryption", disk.location());
    }
  }
  for (const char* folder : {kPacks, kIndex, kSnapshots, kPublished, kRetired}) disk.make_folder(folder);
  // Whoever made them may not have got this far.
  disk.sync_folder("");
  return created;
}

std::vector<Problem> check_config(ProtectedDisk& disk) {
  const Bytes expected = encode_config(read_features(disk).value_or(Features{}));
  std::vector<Problem> problems;
  // Until the folders follow, the second copy may simply not have been written yet.
  const bool finished = disk.status(kSnapshots).has_value();
  for (const char* name : kCopies) {
    const std::optional<Error> damage = damage_in([&] {
      if (read_copy(disk.bare(), name) != expected) fail(Errc::damaged, "{} is not as it was written", name);
    });
    if (damage && (finished || damage->code() != Errc::not_found)) problems.push_back({name, damage->what()});
  }
  return problems;
}

}  // namespace headrace::store
