// A block for each segment. The list stays in pinned memory, so that moving needs no memory of the GPU's.

#include <array>

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "formats/dtype.hpp"
#include "kernels/moves.hpp"

namespace headrace::kernels {
namespace {

constexpr unsigned kThreads = 512;
constexpr unsigned kInFlight = 4;

struct Moving {
  const Segment* segments;
  Direction direction;
};

template <class Unit>
__device__ void copy_plain(std::byte* to, const std::byte* from, unsigned size) {
  const unsigned count = size / sizeof(Unit);
  for (unsigned first = threadIdx.x; first < count; first += kInFlight * kThreads) {
    std::array<Unit, kInFlight> units{};
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (first + i * kThreads < count) units[i] = reinterpret_cast<const Unit*>(from)[first + i * kThreads];
    }
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (first + i * kThreads < count) reinterpret_cast<Unit*>(to)[first + i * kThreads] = units[i];
    }
  }
  if (const unsigned tail = count * sizeof(Unit) + threadIdx.x; tail < size) to[tail] = from[tail];
}

// Null outside the box.
__device__ __noinline__ std::byte* locate(std::byte* corner, const Dimension* dimensions, unsigned rank,
                                          std::uint64_t position) {
  for (unsigned d = 0; d < rank; ++d) {
    const std::uint64_t outer = d + 1 < rank ? position / dimensions[d].length : 0;
    const std::uint64_t index = position - outer * dimensions[d].length;
    if (index < dimensions[d].begin || index >= dimensions[d].end) return nullptr;
    corner += static_cast<std::int64_t>(index - dimensions[d].begin) * dimensions[d].stride;
    position = outer;
  }
  return corner;
}

template <class Unit>
__device__ void move_units(const Segment& segment, const Dimension* dimensions, bool pack) {
  if (segment.rank == 0) {
    return copy_plain<Unit>(pack ? segment.packed : segment.corner, pack ? segment.corner : segment.packed,
                            segment.size);
  }
  for (unsigned offset = threadIdx.x * sizeof(Unit); offset < segment.size; offset += kThreads * sizeof(Unit)) {
    auto* const strided =
        reinterpret_cast<Unit*>(locate(segment.corner, dimensions, segment.rank, segment.first + offset));
    auto* const packed = reinterpret_cast<Unit*>(segment.packed + offset);
    if (strided != nullptr) *(pack ? packed : strided) = *(pack ? strided : packed);
  }
}

__global__ void __launch_bounds__(kThreads) move_segments(Moving job) {
  __shared__ Segment segment;
  __shared__ std::array<Dimension, formats::kMostDimensions + 1> dimensions;
  if (threadIdx.x < sizeof(Segment) / 8) {
    reinterpret_cast<std::uint64_t*>(&segment)[threadIdx.x] =
        reinterpret_cast<const std::uint64_t*>(job.segments + blockIdx.x)[threadIdx.x];
  }
  __syncthreads();
  if (threadIdx.x < segment.rank) dimensions[threadIdx.x] = segment.dimensions[threadIdx.x];
  __syncthreads();
  const bool pack = job.direction == Direction::pack;
  switch (segment.unit) {
    case 16:
      return move_units<uint4>(segment, dimensions.data(), pack);
    case 8:
      return move_units<std::uint64_t>(segment, dimensions.data(), pack);
    case 4:
      return move_units<std::uint32_t>(segment, dimensions.data(), pack);
    case 2:
      return move_units<std::uint16_t>(segment, dimensions.data(), pack);
    default:
      return move_units<std::uint8_t>(segment, dimensions.data(), pack);
  }
}

}  // namespace

void move_with_cuda(std::span<const Segment> segments, Direction direction, const Stream& stream) {
  device::launch(stream, move_segments, {segments.size(), kThreads}, {segments.data(), direction});
}

}  // namespace headrace::kernels
