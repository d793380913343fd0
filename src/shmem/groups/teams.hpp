#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "headrace/shmem/shmem.h"
#include "shmem/groups/group.hpp"

namespace headrace::shmem {

struct Team {
  // -1 for a PE that is no member.
  [[nodiscard]] int rank_of(int pe) const;

  shmem_team_t handle;
  std::vector<Member> members;
  int rank;
  int contexts;  // As configured. It limits nothing.
};

// All contexts of a PE share its paths, so one only says how PEs are numbered.
struct Context {
  const Team* team;  // Null once destroyed.
};

// This PE's teams and contexts. Each member of a team picks its own SyncWords and tells the others, so splits of
// different teams need no order among themselves. Bad handles throw Errc::invalid_argument.
class Teams {
 public:
  // Ranks `start`, `start + stride` and so on.
  struct Selection {
    int start, stride, size;
  };

  Teams(Access& access, const std::vector<int>& neighbours);

  [[nodiscard]] const Team& team(shmem_team_t handle) const;
  [[nodiscard]] Group group(shmem_team_t handle) const;
  [[nodiscard]] Group world() const { return group(SHMEM_TEAM_WORLD); }

  // Collective over `parent`, whose members may make different, disjoint selections. Nothing, on all of them, if one
  // has no room for another team; SHMEM_TEAM_INVALID if this PE is not selected.
  std::optional<shmem_team_t> split(shmem_team_t parent, Selection selection, int contexts);
  void destroy(shmem_team_t handle);

  shmem_ctx_t create_context(shmem_team_t handle);
  void destroy_context(shmem_ctx_t handle);
  [[nodiscard]] const Team& team_of(shmem_ctx_t handle) const;
  // The PE that has this rank in the context's team.
  [[nodiscard]] int pe_of(shmem_ctx_t handle, int rank) const {
    return handle == SHMEM_CTX_DEFAULT ? rank : translate(handle, rank);
  }

 private:
  [[nodiscard]] int translate(shmem_ctx_t handle, int rank) const;
  [[nodiscard]] Place words_of(long slot) const;
  void set_up(int slot, std::vector<Member> members, int contexts);

  Access& access_;
  std::mutex mutex_;
  std::array<std::unique_ptr<Team>, kMostTeams> teams_;  // A handle is one more than its slot.
  std::array<bool, kMostTeams> taken_{true, true};
  std::deque<Context> contexts_;
  std::vector<Context*> spare_contexts_;
};

}  // namespace headrace::shmem
