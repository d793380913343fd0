// No atomics: the order of every sum follows from the tile's shape alone.

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"

namespace headrace::flow::cuda {
namespace {

using detail::kEach;
using detail::kThreads;

template <class Total>
__device__ __noinline__ void store(DType type, void* output, std::size_t index, Total total) {
  store_as(type, output, index, total);
}

struct Reducing {
  Reduction job;
  std::uint32_t sharers;  // Threads for each line.
};

// A block takes one chunk of a few lines.
template <class T>
__global__ void __launch_bounds__(kThreads) reduce_lines(Reducing reducing) {
  __shared__ std::array<Wide<T>, kThreads> totals;
  const Reduction& job = reducing.job;
  const Lines& lines = job.lines;
  const std::uint32_t sharers = reducing.sharers;
  const std::uint32_t width = kThreads / sharers;
  // Neighbouring threads read neighbouring elements, be they of one line or of several.
  const std::uint32_t sharer = lines.inner == 1 ? threadIdx.x % sharers : threadIdx.x / width;
  const std::uint32_t line =
      blockIdx.x / job.chunks * width + (lines.inner == 1 ? threadIdx.x / sharers : threadIdx.x % width);
  const std::uint32_t chunk = blockIdx.x % job.chunks;
  const std::uint32_t each = round_up(divide_up(lines.length, job.chunks), sharers);
  const std::uint32_t end = line < lines.count() ? min(lines.length, (chunk + 1) * each) : 0;
  const T* const input = static_cast<const T*>(job.input) + lines.start(line);

  visit_fold<Wide<T>>(job.fold, [&](Wide<T> total, auto join) {
    std::uint32_t at = chunk * each + sharer;
    for (; at + (kEach - 1) * sharers < end; at += kEach * sharers) {
      std::array<T, kEach> loaded;
#pragma unroll
      for (unsigned i = 0; i < kEach; ++i) loaded[i] = input[(at + i * sharers) * lines.inner];
#pragma unroll
      for (unsigned i = 0; i < kEach; ++i) total = join(total, widen(loaded[i]));
    }
    for (; at < end; at += sharers) total = join(total, widen(input[at * lines.inner]));
    totals[threadIdx.x] = total;
    for (std::uint32_t half = sharers / 2; half > 0; half /= 2) {
      __syncthreads();
      if (sharer < half)
        totals[threadIdx.x] = join(totals[threadIdx.x], totals[threadIdx.x + half * (lines.inner == 1 ? 1 : width)]);
    }
  });
  if (sharer != 0 || line >= lines.count()) return;
  store(job.output_type, job.output, (line / lines.inner * job.chunks + chunk) * lines.inner + line % lines.inner,
        totals[threadIdx.x]);
}

template <class T>
__global__ void __launch_bounds__(kThreads) join_partials(const __grid_constant__ Joining job) {
  const std::uint32_t at = blockIdx.x * kThreads + threadIdx.x;
  if (at >= job.count) return;
  visit_fold<Wide<T>>(job.fold, [&](Wide<T> total, auto join) {
    for (std::uint32_t i = 0; i < job.input_count; ++i) total = join(total, static_cast<const T*>(job.inputs[i])[at]);
    store(job.output_type, job.output, at, total);
  });
}

}  // namespace

void reduce(const Reduction& job, const Stream& stream) {
  const std::uint32_t sharers = Reduction::threads_per_line(job.lines);
  const device::Grid grid{divide_up(job.lines.count(), kThreads / sharers) * job.chunks, kThreads};
  visit_type(job.input_type, [&](auto stored) {
    device::launch(stream, reduce_lines<decltype(stored)>, grid, {job, sharers});
  });
}

void join(const Joining& job, const Stream& stream) {
  visit_partial_type(job.input_type, [&](auto stored) {
    device::launch(stream, join_partials<decltype(stored)>, {divide_up(job.count, kThreads), kThreads}, job);
  });
}

}  // namespace headrace::flow::cuda
