#include <algorithm>
#include <array>

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "transfer/drain.hpp"

namespace headrace::transfer {
namespace {

constexpr unsigned kThreads = 512;
// Loads that each thread keeps in flight, to cover the link's latency.
constexpr unsigned kInFlight = 4;

// `to` and `from` lie equally far from a multiple of 16. Slots are rewritten during the kernel, so no load is cached.
__device__ void copy_piece(std::byte* to, const std::byte* from, unsigned size) {
  const unsigned head = min(size, static_cast<unsigned>((16 - reinterpret_cast<std::uintptr_t>(to) % 16) % 16));
  const unsigned count = (size - head) / 16;
  const auto* source = reinterpret_cast<const uint4*>(from + head);
  auto* target = reinterpret_cast<uint4*>(to + head);
  for (unsigned first = threadIdx.x; first < count; first += kInFlight * kThreads) {
    std::array<uint4, kInFlight> loaded;
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (first + i * kThreads < count) loaded[i] = __ldcv(source + first + i * kThreads);
    }
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (first + i * kThreads < count) target[first + i * kThreads] = loaded[i];
    }
  }
  const unsigned loose = threadIdx.x < head ? threadIdx.x : threadIdx.x + count * 16;
  if (loose < size) to[loose] = static_cast<std::byte>(__ldcv(reinterpret_cast<const unsigned char*>(from) + loose));
}

__global__ void __launch_bounds__(kThreads) drain_ring(Drain drain) {
  __shared__ std::uint32_t piece;
  const auto pieces = static_cast<std::uint32_t>(drain.pieces());
  const std::byte* slots = drain.slots + reinterpret_cast<std::uintptr_t>(drain.into) % 16;
  while (true) {
    if (threadIdx.x == 0) {
      // Each block draws one ticket too many, and the last of those wraps the counter to zero.
      piece = atomicInc(drain.tickets, pieces + gridDim.x - 1);
      const volatile std::uint32_t& filled = drain.flags[drain.slot(piece)].filled;
      while (piece < pieces && filled != drain.number(piece)) __nanosleep(1000);
      __threadfence_system();
    }
    __syncthreads();
    const std::uint32_t mine = piece;
    if (mine >= pieces) return;
    copy_piece(drain.into + mine * drain.piece_size, slots + drain.slot(mine) * drain.slot_stride,
               static_cast<unsigned>(drain.size_of(mine)));
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence_system();
      static_cast<volatile std::uint32_t&>(drain.flags[drain.slot(mine)].drained) = drain.number(mine);
    }
  }
}

}  // namespace

void drain_on_cuda(const Stream& stream, const Drain& drain) {
  device::launch(stream, drain_ring, {std::min<std::uint64_t>(drain.pieces(), drain.slot_count), kThreads}, drain);
}

void load_cuda_drain(const Device& device) { device::load(device, drain_ring); }

}  // namespace headrace::transfer
