#pragma once

#include <algorithm>

#include "base/threads.hpp"

namespace headrace::device {

// What DeviceOptions::threads comes to.
inline unsigned thread_count(unsigned asked) { return asked != 0 ? asked : std::min(usable_cores(), 32U); }

}  // namespace headrace::device
