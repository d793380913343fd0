#pragma once

#include "shmem/access.hpp"

namespace headrace::shmem {

// A queue of the PEs that want the lock, first come first served, in which each waits on its own memory (Mellor-Crummey
// and Scott, 1991). One half of the program's word is the tail of the queue, on one PE; the other is each PE's link.
class Lock {
 public:
  Lock(Access& access, long* word);

  void set();
  // False if it is held.
  bool try_set();
  void clear();

 private:
  [[nodiscard]] Target link(int pe) const { return access_.segments().at(tail_.after(4).place, pe); }
  // Gives the link once it has one of these bits.
  std::uint64_t wait_for_link(std::uint64_t bits);

  Access& access_;
  const int me_;
  Target tail_;
};

}  // namespace headrace::shmem
