#include "shmem/groups/teams.hpp"

#include <numeric>

#include "base/error.hpp"

namespace headrace::shmem {
namespace {

constexpr long kNotSelected = -1;
constexpr long kNoRoom = -2;

std::uintptr_t slot_of(shmem_team_t handle) { return reinterpret_cast<std::uintptr_t>(handle) - 1; }

}  // namespace

int Team::rank_of(int pe) const {
  const auto found =
      std::find_if(members.begin(), members.end(), [&](const Member& member) { return member.pe == pe; });
  return found == members.end() ? -1 : static_cast<int>(found - members.begin());
}

Teams::Teams(Access& access, const std::vector<int>& neighbours) : access_(access) {
  std::vector<int> everyone(access.segments().pes());
  std::iota(everyone.begin(), everyone.end(), 0);
  for (shmem_team_t handle : {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED}) {
    const auto slot = static_cast<int>(slot_of(handle));
    std::vector<Member> members;
    for (const int pe : handle == SHMEM_TEAM_WORLD ? everyone : neighbours) members.push_back({pe, words_of(slot)});
    set_up(slot, std::move(members), 0);
  }
}

Place Teams::words_of(long slot) const {
  const Segments& segments = access_.segments();
  return *segments.place_of(&host_control(segments).teams.at(slot), sizeof(SyncWords));
}

void Teams::set_up(int slot, std::vector<Member> members, int contexts) {
  teams_[slot] =
      std::make_unique<Team>(Team{reinterpret_cast<shmem_team_t>(slot + 1L), std::move(members), 0, contexts});
  teams_[slot]->rank = teams_[slot]->rank_of(access_.segments().pe());
}

const Team& Teams::team(shmem_team_t handle) const {
  if (handle == SHMEM_TEAM_INVALID) fail(Errc::invalid_argument, "the team is SHMEM_TEAM_INVALID");
  if (slot_of(handle) >= teams_.size() || !teams_[slot_of(handle)]) {
    fail(Errc::invalid_argument, "the team has been destroyed, or was never made");
  }
  return *teams_[slot_of(handle)];
}

Group Teams::group(shmem_team_t handle) const {
  const Team& found = team(handle);
  return {access_, found.members, found.rank};
}

std::optional<shmem_team_t> Teams::split(shmem_team_t parent, Selection selection, int contexts) {
  const Group all = group(parent);
  std::vector<int> ranks(selection.size);
  for (int i = 0; i < selection.size; ++i) ranks[i] = selection.start + i * selection.stride;
  long slot = kNotSelected;
  if (std::find(ranks.begin(), ranks.end(), all.rank()) != ranks.end()) {
    const std::lock_guard lock(mutex_);
    slot = std::find(taken_.begin(), taken_.end(), false) - taken_.begin();
    if (slot == kMostTeams) {
      slot = kNoRoom;
    } else {
      taken_[slot] = true;
    }
  }
  const std::vector<long> slots = all.share(slot);
  const std::lock_guard lock(mutex_);
  if (std::find(slots.begin(), slots.end(), kNoRoom) != slots.end()) {
    if (slot >= 0) taken_[slot] = false;
    return std::nullopt;
  }
  if (slot == kNotSelected) return SHMEM_TEAM_INVALID;
  std::vector<Member> members;
  for (const int rank : ranks) {
    if (slots[rank] < 0) fail(Errc::invalid_argument, "PE {} was given other arguments", all.pe(rank));
    members.push_back({all.pe(rank), words_of(slots[rank])});
  }
  set_up(static_cast<int>(slot), std::move(members), contexts);
  return teams_[slot]->handle;
}

// Needs no word with the other members: this one has taken every signal that they sent it.
void Teams::destroy(shmem_team_t handle) {
  if (handle == SHMEM_TEAM_WORLD || handle == SHMEM_TEAM_SHARED)
    fail(Errc::invalid_argument, "a predefined team cannot be destroyed");
  const Team* gone = &team(handle);
  access_.quiet();
  const std::lock_guard lock(mutex_);
  for (Context& context : contexts_) {
    if (context.team != gone) continue;
    context.team = nullptr;
    spare_contexts_.push_back(&context);
  }
  teams_[slot_of(handle)].reset();
  taken_[slot_of(handle)] = false;
}

shmem_ctx_t Teams::create_context(shmem_team_t handle) {
  const Team& owner = team(handle);
  const std::lock_guard lock(mutex_);
  if (spare_contexts_.empty()) spare_contexts_.push_back(&contexts_.emplace_back());
  Context* context = spare_contexts_.back();
  spare_contexts_.pop_back();
  context->team = &owner;
  return reinterpret_cast<shmem_ctx_t>(context);
}

void Teams::destroy_context(shmem_ctx_t handle) {
  if (handle == SHMEM_CTX_DEFAULT) fail(Errc::invalid_argument, "the default context cannot be destroyed");
  std::ignore = team_of(handle);
  access_.quiet();
  const std::lock_guard lock(mutex_);
  spare_contexts_.emplace_back(reinterpret_cast<Context*>(handle))->team = nullptr;
}

const Team& Teams::team_of(shmem_ctx_t handle) const {
  if (handle == SHMEM_CTX_DEFAULT) return team(SHMEM_TEAM_WORLD);
  if (handle == SHMEM_CTX_INVALID) fail(Errc::invalid_argument, "the context is SHMEM_CTX_INVALID");
  const Team* owner = reinterpret_cast<const Context*>(handle)->team;
  if (owner == nullptr) fail(Errc::invalid_argument, "the context has been destroyed");
  return *owner;
}

int Teams::translate(shmem_ctx_t handle, int rank) const {
  const std::vector<Member>& members = team_of(handle).members;
  if (static_cast<std::size_t>(rank) >= members.size()) {
    fail(Errc::invalid_argument, "there is no PE {}; the context's team has PEs 0 to {}", rank, members.size() - 1);
  }
  return members[rank].pe;
}

}  // namespace headrace::shmem
