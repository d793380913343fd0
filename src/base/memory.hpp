#pragma once

#include <cstdint>

namespace headrace {

// What this process could still take without swapping, within the limits of its container or job.
std::uint64_t spare_host_memory();

}  // namespace headrace
