#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuda_runtime.h>

#include "device/cuda/warp.cuh"

namespace headrace::kernels::cuda {

// The 16 aligned bytes at base + offset, with zeros for those outside [begin, end), which are never touched.
__device__ inline uint4 load_within(const std::byte* base, int offset, int begin, int end) {
  if (offset >= begin && offset + 16 <= end) return *reinterpret_cast<const uint4*>(base + offset);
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

// For a thread that goes on to read the rest of the cache line, which memory delivers faster whole than in halves.
__device__ __forceinline__ uint4 load_with_line(const uint4* from) {
  uint4 value;
#ifdef __CUDA_ARCH__
  asm("ld.global.nc.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
      : "l"(from));
#else
  value = *from;
#endif
  return value;
}

// Moves five aligned loads on by 64 bytes, so that they start at base + offset. Zeros stand for the bytes from `end`
// on.
__device__ __forceinline__ void load_next_block(std::array<uint4, 5>& loads, const std::byte* base, int offset,
                                                int end) {
  loads[0] = loads[4];
  if (offset + 80 <= end) {
#pragma unroll
    for (int i = 1; i < 5; ++i) loads[i] = load_with_line(reinterpret_cast<const uint4*>(base + offset) + i);
  } else {
#pragma unroll
    for (int i = 1; i < 5; ++i) loads[i] = load_within(base, offset + 16 * i, 0, end);
  }
}

// On the multiplier.
__device__ __forceinline__ void copy_if(unsigned wanted, std::uint32_t from, std::uint32_t& to) {
  asm("{ .reg .pred wanted; setp.ne.u32 wanted, %1, 0; @wanted mul.lo.u32 %0, %2, %3; }"
      : "+r"(to)
      : "r"(wanted), "r"(from), "r"(device::warp::unseen_one()));
}

// The block that starts `skew` bytes into five aligned loads. Registers take no run-time index, hence the copies.
__device__ __forceinline__ std::array<std::uint32_t, 16> realign(const std::array<uint4, 5>& loads, unsigned skew) {
  std::array<std::uint32_t, 20> words;
#pragma unroll
  for (std::size_t i = 0; i < 5; ++i) {
    words[4 * i] = loads[i].x;
    words[4 * i + 1] = loads[i].y;
    words[4 * i + 2] = loads[i].z;
    words[4 * i + 3] = loads[i].w;
  }
#pragma unroll
  for (int i = 0; i < 18; ++i) copy_if(skew & 8, words[i + 2], words[i]);
#pragma unroll
  for (int i = 0; i < 17; ++i) copy_if(skew & 4, words[i + 1], words[i]);
  std::array<std::uint32_t, 16> block;
#pragma unroll
  for (int i = 0; i < 16; ++i) block[i] = __funnelshift_r(words[i], words[i + 1], skew * 8);
  return block;
}

}  // namespace headrace::kernels::cuda
