#pragma once

#include <cstdint>

#include <cuda_runtime.h>

// What the kernels of every layer do alike. All 32 lanes of a warp call the sums together.
namespace headrace::device::warp {

inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ __forceinline__ unsigned lane() { return threadIdx.x % 32; }

template <class T>
__device__ __forceinline__ T sum(T value) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

// Of this lane and those below it.
__device__ __forceinline__ unsigned running_sum(unsigned value) {
#pragma unroll
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    const unsigned lower = __shfl_up_sync(kAllLanes, value, distance);
    if (lane() >= distance) value += lower;
  }
  return value;
}

// Logic, rotations, selects and sums share one half-width unit, while the multiplier beside it stands idle. Multiplying
// by a 1 that the compiler cannot see moves a sum or a copy over there. Every grid of ours is one block deep.
__device__ __forceinline__ std::uint32_t unseen_one() { return gridDim.z; }

}  // namespace headrace::device::warp
