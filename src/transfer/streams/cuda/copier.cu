#include <array>

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "transfer/streams/orders.hpp"

namespace headrace::transfer {
namespace {

constexpr unsigned kThreads = 512;
// Loads that each thread keeps in flight, to cover the link's latency.
constexpr unsigned kInFlight = 4;

// Sixteen bytes that start at `byte` of the buffer's rows, in the widest units that their alignment allows.
template <class Unit>
union Sixteen {
  static constexpr unsigned kUnits = 16 / sizeof(Unit);

  __device__ static Unit* place(const Order& order, std::uint64_t byte, unsigned unit) {
    return reinterpret_cast<Unit*>(order.buffer + order.place_of(byte + unit * sizeof(Unit)));
  }
  __device__ void gather(const Order& order, std::uint64_t byte) {
#pragma unroll
    for (unsigned i = 0; i < kUnits; ++i) units[i] = *place(order, byte, i);
  }
  __device__ void scatter(const Order& order, std::uint64_t byte) const {
#pragma unroll
    for (unsigned i = 0; i < kUnits; ++i) *place(order, byte, i) = units[i];
  }

  uint4 whole;
  std::array<Unit, kUnits> units;
};

// The link always sees whole vectors. Staging memory is rewritten during the kernel, so no load of it is cached.
template <class Unit, unsigned kDepth>
__device__ void copy_vectors(const Order& order, std::uint64_t first_byte, uint4* staging, unsigned count) {
  for (unsigned first = threadIdx.x; first < count; first += kDepth * kThreads) {
    std::array<Sixteen<Unit>, kDepth> held;
#pragma unroll
    for (unsigned i = 0; i < kDepth; ++i) {
      const unsigned vector = first + i * kThreads;
      if (vector >= count) break;
      if (order.inward != 0) {
        held[i].whole = __ldcv(staging + vector);
      } else {
        held[i].gather(order, first_byte + vector * sizeof(uint4));
      }
    }
#pragma unroll
    for (unsigned i = 0; i < kDepth; ++i) {
      const unsigned vector = first + i * kThreads;
      if (vector >= count) break;
      if (order.inward != 0) {
        held[i].scatter(order, first_byte + vector * sizeof(uint4));
      } else {
        staging[vector] = held[i].whole;
      }
    }
  }
}

__device__ void copy(const Order& order) {
  const auto size = static_cast<unsigned>(order.size);
  const unsigned head = min(size, static_cast<unsigned>((0 - reinterpret_cast<std::uintptr_t>(order.staging)) % 16));
  const unsigned count = (size - head) / 16;
  const std::uint64_t first_byte = order.offset + head;
  auto* const vectors = reinterpret_cast<uint4*>(order.staging + head);
  const auto buffer = reinterpret_cast<std::uintptr_t>(order.buffer);
  const std::uint64_t alignment =
      order.row_bytes == 0 ? buffer + first_byte : buffer | first_byte | order.row_bytes | order.pitch;
  if (alignment % 16 == 0) {
    copy_vectors<uint4, kInFlight>(order, first_byte, vectors, count);
  } else if (alignment % 4 == 0) {
    copy_vectors<unsigned, kInFlight>(order, first_byte, vectors, count);
  } else {
    copy_vectors<unsigned char, 1>(order, first_byte, vectors, count);
  }

  const unsigned loose = threadIdx.x < head ? threadIdx.x : threadIdx.x + count * 16;
  if (loose >= size) return;
  auto* const staged = reinterpret_cast<unsigned char*>(order.staging) + loose;
  auto* const placed = reinterpret_cast<unsigned char*>(order.buffer) + order.place_of(order.offset + loose);
  if (order.inward != 0) {
    *placed = __ldcv(staged);
  } else {
    *staged = *placed;
  }
}

// The round's extent, once it takes in this order or is closed.
__device__ std::uint64_t await(const Round& round, std::uint32_t number) {
  volatile std::uint64_t& known = round.counters->extent;
  std::uint64_t extent = known;
  for (; extent <= number; extent = known) {
    if (atomicExch(&round.counters->fetching, 1U) != 0) {
      __nanosleep(300);
      continue;
    }
    if (known <= number) known = *static_cast<volatile std::uint64_t*>(round.extent);
    __threadfence();
    atomicExch(&round.counters->fetching, 0U);
  }
  __threadfence();
  return extent;
}

__global__ void __launch_bounds__(kThreads, 2) carry_out_orders(Round round) {
  __shared__ Order order;
  __shared__ std::uint32_t slot;
  std::uint32_t end = 0;
  while (true) {
    if (threadIdx.x == 0) {
      const std::uint32_t number = atomicAdd(&round.counters->next_order, 1U);
      end = static_cast<std::uint32_t>(await(round, number));
      slot = number < end ? number % OrderRing::kSize : OrderRing::kSize;
    }
    __syncthreads();
    const std::uint32_t mine = slot;
    if (mine == OrderRing::kSize) break;
    if (threadIdx.x < sizeof(Order) / sizeof(uint4)) {
      reinterpret_cast<uint4*>(&order)[threadIdx.x] =
          __ldcv(reinterpret_cast<const uint4*>(&round.ring->orders[mine]) + threadIdx.x);
    }
    __syncthreads();
    const Order own = order;
    copy(own);
    __syncthreads();
    if (threadIdx.x == 0) {
      // What went into the buffer is seen when the kernel ends, and nobody looks sooner.
      if (own.inward == 0) __threadfence_system();
      static_cast<volatile std::uint32_t&>(round.ring->done[mine]) = 1;
    }
  }
  // Each block has drawn one number too many. The last to leave, which wraps its counter, puts that right.
  if (threadIdx.x == 0 && atomicInc(&round.counters->blocks_gone, gridDim.x - 1) == gridDim.x - 1) {
    round.counters->next_order = round.last ? 0 : end;
    round.counters->extent = 0;
  }
}

}  // namespace

void queue_round_on_cuda(const Stream& stream, const Round& round, unsigned blocks) {
  device::launch(stream, carry_out_orders, {blocks, kThreads}, round);
}

void load_cuda_copier(const Device& device) { device::load(device, carry_out_orders); }

}  // namespace headrace::transfer
