// The window scan. A block hashes the windows whose last byte lies in one tile, and marks the candidates in shared
// memory. Only their list, or that bitmap, leaves it.

#include "device/cuda/launch.hpp"
#include "device/cuda/warp.cuh"
#include "kernels/cuda/kernels.hpp"
#include "kernels/digests/cuda/windows.cuh"

namespace headrace::kernels::cuda {
namespace {

using device::warp::kAllLanes;
using digests::cuda::Readable;
using digests::cuda::UsualWindows;

constexpr int kThreads = 256;

using Marks = std::array<std::uint32_t, kTile / 32>;

struct WindowScan {
  Scan scan;
  int first_start;  // From the base.
  int size;
  int step;
  std::uint32_t leading_bits;
};

// Out of line, so that the loop over usual windows stays small.
template <class Hash>
__device__ __noinline__ std::uint32_t leading_word(Readable memory, int first, int size) {
  return digests::cuda::digest_window<Hash>(memory, first, size)[0];
}

// For one warp.
__device__ void list_marks(const Marks& marks, TileCandidates* list) {
  const unsigned lane = threadIdx.x;
  unsigned count = 0;
  unsigned listed = 0;  // Lane i keeps the i-th candidate.
  for (unsigned row = 0; row < marks.size() && count <= TileCandidates::kListed; row += 32) {
    for (unsigned words = __ballot_sync(kAllLanes, marks[row + lane] != 0); words != 0; words &= words - 1) {
      const unsigned word = row + __ffs(static_cast<int>(words)) - 1;
      for (unsigned bits = marks[word]; bits != 0; bits &= bits - 1) {
        if (lane == count++) listed = 32 * word + __ffs(static_cast<int>(bits)) - 1;
      }
    }
  }
  if (lane > TileCandidates::kListed) return;
  reinterpret_cast<std::uint16_t*>(list)[lane] = lane == TileCandidates::kListed ? count : listed;
}

template <class Hash, bool kUsual>
__global__ void __launch_bounds__(kThreads) scan_window_tiles(WindowScan job) {
  __shared__ Marks marks;
  for (unsigned i = threadIdx.x; i < marks.size(); i += kThreads) marks[i] = 0;
  __syncthreads();

  const Readable memory{job.scan.base, static_cast<int>(job.scan.begin), static_cast<int>(job.scan.end)};
  // The window that starts at `lowest` would end with the tile's first byte.
  const int lowest = static_cast<int>((job.scan.first_tile + blockIdx.x) * kTile) - (job.size - 1);
  const int stop = min(lowest + static_cast<int>(kTile), memory.end - (job.size - 1));
  const int first = job.first_start + (max(lowest - job.first_start, 0) + job.step - 1) / job.step * job.step;
  const auto note = [&](int start, std::uint32_t leading) {
    if ((leading & job.leading_bits) != 0 || start >= stop) return;
    atomicOr(&marks[(start - lowest) / 32], 1U << (start - lowest) % 32);
  };

  using Usual = UsualWindows<Hash>;
  const int stride = job.step * (kUsual ? Usual::kCount : 1);
#pragma unroll 1
  for (int start = first + static_cast<int>(threadIdx.x) * stride; start < stop; start += kThreads * stride) {
    if (kUsual && Usual::fit(memory, start)) {
      const Usual windows(memory, start);
      std::array<std::uint32_t, Usual::kCount> leading;
      bool any = false;
#pragma unroll
      for (int i = 0; i < Usual::kCount; ++i) {
        leading[i] = windows.digest(i)[0];
        any |= (leading[i] & job.leading_bits) == 0;
      }
      if (!any) continue;
#pragma unroll
      for (int i = 0; i < Usual::kCount; ++i) note(start + i * Usual::kStep, leading[i]);
    } else {
      for (int at = start; at < min(start + stride, stop); at += job.step) {
        note(at, leading_word<Hash>(memory, at, job.size));
      }
    }
  }
  __syncthreads();

  if (job.scan.bitmap != nullptr) {
    for (unsigned i = threadIdx.x; i < marks.size(); i += kThreads) {
      job.scan.bitmap[blockIdx.x * marks.size() + i] = marks[i];
    }
  } else if (threadIdx.x < 32) {
    list_marks(marks, job.scan.lists + blockIdx.x);
  }
}

template <class Hash>
void scan_with(const Stream& stream, const Scan& scan, const WindowOptions& window, std::uint32_t first_start) {
  const WindowScan job{scan, static_cast<int>(first_start), static_cast<int>(window.size),
                       static_cast<int>(window.step), digests::leading_bits<Hash>(window.bits)};
  const bool usual = job.size == UsualWindows<Hash>::kSize && job.step == UsualWindows<Hash>::kStep;
  device::launch(stream, usual ? scan_window_tiles<Hash, true> : scan_window_tiles<Hash, false>, {scan.tiles, kThreads},
                 job);
}

}  // namespace

void scan_windows(const Stream& stream, const Scan& scan, const WindowOptions& window, std::uint32_t first_start) {
  (window.hash == DigestKind::md5 ? scan_with<digests::Md5> : scan_with<digests::Sha1>)(stream, scan, window,
                                                                                        first_start);
}

}  // namespace headrace::kernels::cuda
