#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "shmem/job/job.hpp"

namespace headrace::shmem {

// The PEs whose memory this one maps. Memory goes from one to another as a descriptor, over a socket that answers to
// one user alone; so no heap ever has a name that could be opened or left behind.
class Neighbours {
 public:
  // Collective. A PE that does not `share` has itself alone, and is nobody's neighbour.
  Neighbours(const Job& job, bool share);

  // In order, with this PE among them.
  [[nodiscard]] const std::vector<int>& pes() const { return pes_; }

  // Gives `fd` to each of the others, and calls `take` with each of theirs. Collective among them; a barrier must lie
  // between one call and the next.
  void exchange(int fd, const std::function<void(int pe, const PosixFile&)>& take) const;

 private:
  const int me_;
  PosixFile listener_;
  std::vector<int> pes_;
  std::vector<std::string> names_;  // Of their sockets.
};

}  // namespace headrace::shmem
