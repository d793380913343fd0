#include "store/disk/config.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "store/disk/layout.hpp"
#include "store/disk/lease.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

constexpr std::string_view kMagic = "HRconfig";
constexpr std::uint64_t kVersion = 1;
// In the order of their creation. Whoever publishes the first has created the store.
constexpr std::array<const char*, 2> kCopies = {"config.twin", "config"};

Bytes read_copy(Disk& disk, const char* name) {
  Bytes sealed = read_file(disk, name, kMiB);
  const Bytes body = unseal(kMagic, sealed, name);
  Decoder decoder(body, name);
  if (const std::uint64_t version = decoder.number(); version != kVersion) {
    fail(Errc::unsupported, "{} has format version {}, but this Headrace reads version {}; upgrade Headrace",
         disk.location(), version, kVersion);
  }
  if (decoder.number() != 0) {
    fail(Errc::unsupported, "{} needs the feature '{}', which this Headrace lacks; upgrade Headrace", disk.location(),
         decoder.text());
  }
  return sealed;
}

std::optional<Bytes> read_config(Disk& disk) {
  std::optional<Bytes> config;
  for (const char* name : kCopies) damage_in([&] { config = read_copy(disk, name); });
  return config;
}

Bytes new_config() {
  Encoder body;
  body.number(kVersion);
  body.number(0);
  return seal(kMagic, body.bytes());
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

bool store_exists(Disk& disk) {
  const std::optional<Disk::Status> status = disk.status("");
  if (!status) return false;
  if (!status->folder) {
    fail(Errc::not_a_store, "{} is a file, not a store; name a store or a new folder", disk.location());
  }
  // Listed first: what a concurrent creation adds to the list, it adds after the config.
  const std::vector<std::string> names = disk.list("");
  if (read_config(disk)) return true;
  if (is_unused(disk, names)) return false;
  const auto has = [&](const char* name) { return std::binary_search(names.begin(), names.end(), name); };
  if (has(kCopies[0]) || (has(kPacks) && has(kSnapshots) && has(kLeases))) {
    fail(Errc::damaged, "{} has lost both config and config.twin; put a copy of either back", disk.location());
  }
  fail(Errc::not_a_store, "{} is not a store and is not empty; name a store or a new folder", disk.location());
}

void require_store(Disk& disk) {
  if (!store_exists(disk)) {
    fail(Errc::not_a_store, "there is no store at {}; check the path, or save to create it", disk.location());
  }
}

bool prepare_for_writing(Disk& disk) {
  if (!store_exists(disk)) disk.make_folder("");
  bool created = false;
  for (const char* name : kCopies) {
    if (disk.status(name)) continue;
    const std::optional<Bytes> config = read_config(disk);
    Lease lease(disk, Lease::Purpose::save);
    lease.guard([&] {
      write_file(disk, lease.path(name), config ? *config : new_config());
      if (succeeds_unless(Errc::already_exists, [&] { disk.rename_new(lease.path(name), name); })) created |= !config;
    });
    disk.sync_folder("");
  }
  for (const char* folder : {kPacks, kIndex, kSnapshots, kPublished, kRetired}) disk.make_folder(folder);
  // Whoever made them may not have got this far.
  disk.sync_folder("");
  return created;
}

std::vector<Problem> check_config(Disk& disk) {
  std::vector<Problem> problems;
  // Until the folders follow, the second copy may simply not have been written yet.
  const bool finished = disk.status(kSnapshots).has_value();
  for (const char* name : kCopies) {
    const std::optional<Error> damage = damage_in([&] { read_copy(disk, name); });
    if (damage && (finished || damage->code() != Errc::not_found)) problems.push_back({name, damage->what()});
  }
  return problems;
}

}  // namespace headrace::store
