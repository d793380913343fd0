#include "store/disk/lease.hpp"

#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/threads.hpp"
#include "base/token.hpp"
#include "store/disk/layout.hpp"
#include "store/disk/process.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

// A lease is named TOKEN.PURPOSE.PROCESS.
constexpr std::string_view kRevoked = ".revoked";
constexpr std::chrono::minutes kBeat{1};

LeaseName parse(std::string_view name) {
  return {std::string(name.substr(0, kTokenSize)), name.substr(kTokenSize).starts_with(".gc.")};
}

bool owner_has_ended(std::string_view name, std::chrono::seconds silent = {}) {
  return process_has_ended(name.substr(name.rfind('.') + 1), silent);
}

// The rename stops the owner's next step. A step that has already found its way to the folder, as an NFS client's may
// have, is stopped only when the folder is gone; until then the lease counts as running.
bool revoke(Disk& disk, const std::string& path) {
  std::string revoked = path;
  if (!path.ends_with(kRevoked)) {
    revoked += kRevoked;
    succeeds_unless(Errc::not_found, [&] { disk.rename(path, revoked); });
  }
  // Such a step must not publish a folder that we have half emptied, so each is first taken from under it.
  for (const std::string& name : disk.list(revoked)) {
    succeeds_unless(Errc::not_found,
                    [&] { disk.rename(join_path(revoked, name), join_path(revoked, random_token())); });
  }
  return remove_tree(disk, revoked);
}

}  // namespace

bool is_lease_name(std::string_view name) {
  return name.size() > kTokenSize && is_hex(name.substr(0, kTokenSize)) && name[kTokenSize] == '.';
}

Lease::Lease(Disk& disk, Purpose purpose, std::uint32_t guests)
    : disk_(disk),
      token_(random_token()),
      name_(fmt::format("{}.{}.{}", token_, purpose == Purpose::gc ? "gc" : "save", this_process())),
      id_step_(std::uint64_t{guests} + 1) {
  disk_.make_folder(kLeases);
  disk_.make_folder(path({}));
  heart_ = std::jthread([this](const std::stop_token& stop) {
    while (sleep_unless_stopped(stop, kBeat)) {
      try {
        beat();
      } catch (const std::exception&) {
        // At worst the lease is revoked, which the work finds out for itself.
      }
    }
  });
}

Lease::Lease(Disk& disk, std::string name, std::uint32_t guests, std::uint32_t place)
    : disk_(disk),
      token_(name.substr(0, kTokenSize)),
      name_(std::move(name)),
      id_step_(std::uint64_t{guests} + 1),
      next_id_(std::uint64_t{place} + 1) {
  const std::string seat = path(fmt::format("guest-{}", place));
  if (!guard([&] { return succeeds_unless(Errc::already_exists, [&] { disk_.create(seat).reset(); }); })) {
    fail(Errc::invalid_argument, "part {} of this save has been started before; begin another save", place);
  }
}

Lease::~Lease() {
  if (!heart_.joinable()) return;
  heart_ = {};
  try {
    remove_tree(disk_, path({}));
  } catch (const std::exception&) {
    // The next gc clears it away.
  }
}

std::string Lease::path(std::string_view name) const { return join_path(join_path(kLeases, name_), name); }

std::string Lease::new_id() {
  const std::uint64_t number = next_id_.fetch_add(id_step_);
  if (number > UINT32_MAX) fail(Errc::unsupported, "one save cannot write more files than this; divide it");
  return fmt::format("{}{:08x}", token_, number);
}

// Renews the folder's time, by the file system's clock.
void Lease::beat() {
  const std::string file = path(new_id());
  disk_.create(file).reset();
  disk_.remove(file);
}

void Lease::require_held() {
  if (disk_.status(path({}))) return;
  if (!heart_.joinable()) {
    fail(Errc::lease_lost,
         "{} shows no such save: it has been given up, or it was begun in another folder; every part must reach the "
         "same store",
         disk_.location());
  }
  fail(Errc::lease_lost, "{}: this work stalled, so gc revoked its lease and it stopped safely; run it again",
       disk_.location());
}

std::vector<LeaseName> Lease::others_running() {
  succeeds_unless(Errc::no_space, [&] { beat(); });
  const std::optional<Disk::Status> now = disk_.status(path({}));
  std::vector<LeaseName> running;
  for (const std::string& name : disk_.list(kLeases)) {
    if (!is_lease_name(name) || name.starts_with(token_)) continue;
    const std::string folder = join_path(kLeases, name);
    const std::optional<Disk::Status> status = disk_.status(folder);
    const std::chrono::seconds silent(now && status ? now->modified - status->modified : 0);
    // A lease that is still renewed may be on a clone of this host that has run for longer.
    const std::chrono::seconds overdue = silent > 2 * kBeat ? silent : std::chrono::seconds(0);
    // One that has just gone may have been renamed by a revocation that is still under way.
    const bool dead = !status || name.ends_with(kRevoked) || owner_has_ended(name, overdue) || silent > kLeaseLife;
    bool ended = false;
    // Another user's lease may be beyond us.
    if (dead) succeeds_unless(Errc::permission_denied, [&] { ended = revoke(disk_, folder); });
    if (!ended) running.push_back(parse(name));
  }
  require_held();
  return running;
}

std::vector<LeaseName> peek_at_leases(Disk& disk) {
  std::vector<LeaseName> running;
  for (const std::string& name : disk.list(kLeases)) {
    if (is_lease_name(name) && !name.ends_with(kRevoked) && !owner_has_ended(name)) running.push_back(parse(name));
  }
  return running;
}

}  // namespace headrace::store
