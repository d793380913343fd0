#pragma once

#include <algorithm>
#include <cstdint>

#include "headrace/device.hpp"

namespace headrace {

// Host and device memory share one space of addresses.
inline bool overlap(ConstSpan a, ConstSpan b) {
  const auto first = reinterpret_cast<std::uintptr_t>(a.data());
  const auto second = reinterpret_cast<std::uintptr_t>(b.data());
  return std::max(first, second) < std::min(first + a.size(), second + b.size());
}

}  // namespace headrace
