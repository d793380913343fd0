#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/sizes.hpp"

namespace headrace::kernels {

// The first set bit in [from, to), which is not empty, or `to`.
inline std::uint64_t first_set_bit(const std::uint64_t* bitmap, std::uint64_t from, std::uint64_t to) {
  if (const std::uint64_t bits = bitmap[from / 64] >> from % 64) return std::min(to, from + std::countr_zero(bits));
  const std::uint64_t* end = bitmap + divide_up(to, 64);
  const std::uint64_t* word = std::find_if(bitmap + from / 64 + 1, end, [](std::uint64_t bits) { return bits != 0; });
  return word == end ? to : std::min<std::uint64_t>(to, (word - bitmap) * 64 + std::countr_zero(*word));
}

}  // namespace headrace::kernels
