#pragma once

#include "shmem/groups/group.hpp"
#include "shmem/job/neighbours.hpp"
#include "shmem/job/settings.hpp"

namespace headrace::shmem {

// Collective. Adds the device heap to `segments`: on the GPU, or in host memory if no PE has one. False on every PE,
// after a line on standard error, if one has no room for it.
bool share_device_heap(const Group& world, const Neighbours& neighbours, const Settings& settings,
                       std::uint64_t capacity, Segments& segments);

}  // namespace headrace::shmem
