#pragma once

#include "kernels/cuda/load.cuh"
#include "kernels/digests/backend.hpp"
#include "kernels/digests/cuda/words.cuh"

// A thread for each message or segment.
namespace headrace::digests::cuda {

inline constexpr unsigned kThreads = 128;

struct Messages {
  const Message* listed;  // Null for the segments of `whole`.
  Message whole;
  std::uint64_t segment_size;
  std::uint64_t count;
  std::byte* digests;
};

// Any length and alignment. Each thread reads for itself, so a warp's loads touch 32 cache lines at a time.
template <class Hash>
__global__ void __launch_bounds__(kThreads) digest_messages(Messages job) {
  const std::uint64_t index = std::uint64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (index >= job.count) return;
  const std::uint64_t offset = index * job.segment_size;
  const Message message = job.listed != nullptr
                              ? job.listed[index]
                              : Message{job.whole.data + offset, min(job.segment_size, job.whole.size - offset)};

  const auto skew = static_cast<int>(reinterpret_cast<std::uintptr_t>(message.data) % 16);
  const std::byte* base = message.data - skew;
  const auto near = [](std::int64_t left) { return static_cast<int>(left < 80 ? left : 80); };
  auto left = static_cast<std::int64_t>(message.size);
  State<Hash> state = start<Hash>();
  std::array<uint4, 5> loads;
  loads[4] = kernels::cuda::load_within(base, 0, skew, skew + near(left));
#pragma unroll 1
  for (; left >= -kLengthBytes; left -= kBlockBytes, base += kBlockBytes) {
    kernels::cuda::load_next_block(loads, base, 0, skew + near(left));
    Block block = kernels::cuda::realign(loads, skew);
#pragma unroll
    for (Word& word : block) word = ordered<Hash>(word);
    if (left < kBlockBytes) {
#pragma unroll
      for (int i = 0; i < 16; ++i) block[i] |= padding<Hash>(i, near(left), message.size);
    }
    compress<Hash>(state, block);
  }
  store_digest<Hash>(job.digests, index, state);
}

// A cache line, in 16-byte loads.
inline constexpr unsigned kLineLoads = 8;
inline constexpr unsigned kLineBytes = 16 * kLineLoads;

// Whole segments that start at multiples of 16 bytes and hold whole lines. A warp reads a line of each of its segments
// together, and hands them out through rows of shared memory. One spare load in each row puts the columns that eight
// threads then read at once in different banks.
template <class Hash, unsigned kRowLoads = kLineLoads + 1>
__global__ void __launch_bounds__(kThreads) digest_lines(Messages job) {
  __shared__ std::array<std::array<uint4, kRowLoads>, kThreads> rows;
  constexpr unsigned kRowsAtOnce = 32 / kLineLoads;
  const std::uint64_t origin = std::uint64_t{blockIdx.x} * kThreads;
  const auto row_count = static_cast<unsigned>(min(job.count - origin, std::uint64_t{kThreads}));
  if (threadIdx.x / 32 * 32 >= row_count) return;
  const unsigned first_row = threadIdx.x / 32 * 32 + threadIdx.x % 32 / kLineLoads;
  const unsigned column = threadIdx.x % kLineLoads;
  const std::byte* from = job.whole.data + (origin + first_row) * job.segment_size + 16 * column;

  State<Hash> state = start<Hash>();
  const auto blocks = static_cast<unsigned>(job.segment_size / kBlockBytes);
#pragma unroll 1
  for (unsigned done = 0; done <= blocks; ++done) {
    if (done % 2 == 0 && done < blocks) {
      std::array<uint4, kLineLoads> loads{};
#pragma unroll
      for (unsigned i = 0; i < kLineLoads; ++i) {
        if (first_row + i * kRowsAtOnce >= row_count) continue;
        loads[i] = __ldg(reinterpret_cast<const uint4*>(from + i * kRowsAtOnce * job.segment_size));
      }
      from += kLineBytes;
      __syncwarp();
#pragma unroll
      for (unsigned i = 0; i < kLineLoads; ++i) rows[first_row + i * kRowsAtOnce][column] = loads[i];
      __syncwarp();
    }
    Block block;
    if (done < blocks) {
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        const uint4 words = rows[threadIdx.x][done % 2 * 4 + i];
        block[4 * i] = ordered<Hash>(words.x);
        block[4 * i + 1] = ordered<Hash>(words.y);
        block[4 * i + 2] = ordered<Hash>(words.z);
        block[4 * i + 3] = ordered<Hash>(words.w);
      }
    } else {
#pragma unroll
      for (int i = 0; i < 16; ++i) block[i] = padding<Hash>(i, 0, job.segment_size);
    }
    compress<Hash>(state, block);
  }
  if (threadIdx.x < row_count) store_digest<Hash>(job.digests, origin + threadIdx.x, state);
}

}  // namespace headrace::digests::cuda
