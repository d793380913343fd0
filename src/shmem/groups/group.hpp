#pragma once

#include <span>
#include <vector>

#include "shmem/access.hpp"
#include "shmem/memory/control.hpp"

namespace headrace::shmem {

struct Member {
  int pe;
  Place words;  // Its SyncWords for this group.
};

// The PEs of one collective call, a team or an active set, and the signals between them.
class Group {
 public:
  // The round's partner lies 2^round ranks away, around the end.
  enum class Side { before, after };

  // `members` outlives the group.
  Group(Access& access, std::span<const Member> members, int rank);
  // Throws Errc::invalid_argument for a set that leaves the job, or leaves out this PE.
  Group(Access& access, int start, int log_stride, int size, const void* words);

  [[nodiscard]] Access& access() const { return access_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int pe(int rank) const { return member(rank).pe; }
  [[nodiscard]] int partner(Side side, int round) const;

  // What tells that partner, who hears it from the other side.
  [[nodiscard]] Signal signal(Side side, int round) const;
  void tell(Side side, int round) const;
  void hear(Side side, int round) const;

  // Returns once every member has called it.
  void sync() const;
  // Gives every member's number, by rank. Syncs.
  [[nodiscard]] std::vector<long> share(long number) const;

 private:
  [[nodiscard]] Member member(int rank) const;
  [[nodiscard]] Target word(int rank, std::size_t offset) const;
  [[nodiscard]] bool has_left(int pe) const;

  Access& access_;
  std::span<const Member> members_;  // Empty for an active set.
  Member first_{};
  int stride_ = 0;
  int size_;
  int rank_ = 0;
};

}  // namespace headrace::shmem
