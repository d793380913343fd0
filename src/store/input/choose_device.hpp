#pragma once

#include <cstdint>

#include "headrace/execution.hpp"

namespace headrace::store {

// The device that was given, or else the host.
Device given_or_host(const Execution& execution);

// For cutting and hashing this much: the device that was given; or a GPU, if that repays its start and it works; or
// `fallback`.
Device choose_device(const Execution& execution, const Device& fallback, std::uint64_t bytes);

}  // namespace headrace::store
