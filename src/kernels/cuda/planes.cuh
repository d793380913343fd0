#pragma once

#include <array>

#include <cuda_runtime.h>

#include "device/cuda/warp.cuh"
#include "kernels/planes.hpp"

// What the encoder and the decoder share. A warp works on one plane, and there each lane speaks for eight symbols: the
// bits of one byte of the bitmap.
namespace headrace::kernels::cuda {

namespace warp = device::warp;
using warp::kAllLanes;

using Unit = std::array<std::uint32_t, 4>;

__device__ inline bool is_whole_unit(const std::byte* address, unsigned size) {
  return size >= sizeof(Unit) && reinterpret_cast<std::uintptr_t>(address) % sizeof(Unit) == 0;
}

// The first `size` bytes, or 16 if that is less.
__device__ inline Unit load_unit(const std::byte* from, unsigned size) {
  if (is_whole_unit(from, size)) {
    const uint4 unit = *reinterpret_cast<const uint4*>(from);
    return {unit.x, unit.y, unit.z, unit.w};
  }
  Unit unit{};
#pragma unroll
  for (unsigned i = 0; i < sizeof(Unit); ++i) {
    if (i < size) unit[i / 4] |= static_cast<std::uint32_t>(from[i]) << i % 4 * 8;
  }
  return unit;
}

__device__ inline void xor_base(Unit& unit, const std::byte* base, unsigned offset, unsigned size) {
  if (base == nullptr) return;
  const Unit other = load_unit(base + offset, size - offset);
#pragma unroll
  for (int i = 0; i < 4; ++i) unit[i] ^= other[i];
}

__device__ inline unsigned count_below(unsigned set) { return __popc(set & ((1U << warp::lane()) - 1)); }
__device__ inline unsigned sum_below(unsigned value) { return warp::running_sum(value) - value; }

// For each of the lane's symbols: its number of slots, then its first slot, in 16 bits each. An absent one has code 0.
__device__ inline std::array<unsigned, 8> share_slots(unsigned present, const std::array<unsigned, 8>& codes) {
  unsigned weight = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) weight += planes::weight_of(codes[i]);
  const planes::Spread spread(warp::sum(__popc(present)), warp::sum(weight));
  unsigned below = sum_below(__popc(present));
  unsigned weight_below = sum_below(weight);
  std::array<unsigned, 8> shares;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const unsigned start = spread.start(below, weight_below);
    below += present >> i & 1;
    weight_below += planes::weight_of(codes[i]);
    shares[i] = (spread.start(below, weight_below) - start) | start << 16;
  }
  return shares;
}

}  // namespace headrace::kernels::cuda
