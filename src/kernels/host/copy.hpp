#pragma once

#include "base/bytes.hpp"

namespace headrace::kernels::simd {

inline constexpr std::size_t kCacheLine = 64;

// For bytes that only a device will read next. `to` is aligned to a cache line.
void copy_past_cache(ByteView from, std::byte* to);

}  // namespace headrace::kernels::simd
