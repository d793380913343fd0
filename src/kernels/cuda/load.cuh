#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime.h>

namespace headrace::kernels::cuda {

// The 16 aligned bytes at base + offset, with zeros for those outside [begin, end), which are never touched.
__device__ inline uint4 load_within(const std::byte* base, int offset, int begin, int end) {
  if (offset >= begin && offset + 16 <= end) return __ldg(reinterpret_cast<const uint4*>(base + offset));
  std::uint64_t low = 0;
  std::uint64_t high = 0;
#pragma unroll 1
  for (int i = max(begin - offset, 0); i < min(end - offset, 16); ++i) {
    const std::uint64_t byte = static_cast<std::uint64_t>(base[offset + i]) << (i % 8 * 8);
    low |= i < 8 ? byte : 0;
    high |= i < 8 ? 0 : byte;
  }
  return make_uint4(static_cast<std::uint32_t>(low), static_cast<std::uint32_t>(low >> 32),
                    static_cast<std::uint32_t>(high), static_cast<std::uint32_t>(high >> 32));
}

}  // namespace headrace::kernels::cuda
