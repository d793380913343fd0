#pragma once

#include "shmem/operations.hpp"
#include "shmem/reduction.hpp"

namespace headrace::shmem {

struct Update {
  void* word;
  Atomic atomic;
  std::uint64_t* fetched;
};

// For cudaLaunchKernel. The first takes an Update and one thread, the second a Combination and any grid.
const void* update_kernel();
const void* combine_kernel();

}  // namespace headrace::shmem
