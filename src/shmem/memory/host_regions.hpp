#pragma once

#include "shmem/job/neighbours.hpp"
#include "shmem/job/settings.hpp"
#include "shmem/memory/segments.hpp"

namespace headrace::shmem {

// Every heap starts at a multiple of this, so it is the most that shmem_align can give.
inline constexpr std::uint64_t kHeapAlignment = std::uint64_t{1} << 30;

// What the program may allocate. It is the same on every PE: the most that any was asked for.
struct Capacities {
  std::uint64_t host, device;
};

struct HostRegions {
  Capacities capacities;
  Mapping statics;                    // A second mapping, without gaps. Null if the variables are not symmetric.
  std::vector<bool> same_executable;  // As this one, by PE.
};

// Collective. Adds the host heap and the variables to `segments`, with those of the neighbours.
HostRegions share_host_regions(const Job& job, const Neighbours& neighbours, const Settings& settings,
                               Segments& segments);

}  // namespace headrace::shmem
