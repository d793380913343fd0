// Sorting and selecting, with CUB. Both give only positions, so that one instance serves columns of every type.

#include <cuda_runtime.h>

#include "device/cuda/driver.hpp"
#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"

// Only nvcc can read CUB.
#ifdef __CUDACC__
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

namespace headrace::flow::cuda {
namespace {

using detail::kThreads;

template <class Ordinal>
struct Numbering {
  Keys keys;
  Ordinal* ordinals;
  std::uint32_t* positions;
};

template <class Ordinal>
__global__ void __launch_bounds__(kThreads) number_keys(Numbering<Ordinal> job) {
  const std::uint32_t at = blockIdx.x * kThreads + threadIdx.x;
  if (at >= job.keys.count) return;
  job.ordinals[at] = job.keys.ordinal(at);
  job.positions[at] = at;
}

// CUB refuses counters that are too small.
template <class Ordinal>
void order_as(const Ordering& job, const Stream& stream, cudaStream_t native) {
  const std::size_t padded = Ordering::padded(job.keys.count);
  auto* const first_ordinals = static_cast<Ordinal*>(job.scratch);
  auto* const first_positions = reinterpret_cast<std::uint32_t*>(first_ordinals + 2 * padded);
  device::launch(stream, number_keys<Ordinal>, {divide_up(job.keys.count, kThreads), kThreads},
                 {job.keys, first_ordinals, first_positions});
  cub::DoubleBuffer ordinals(first_ordinals, first_ordinals + padded);
  cub::DoubleBuffer positions(first_positions, first_positions + padded);
  std::size_t bytes = counter_bytes(job.keys.count);
  device::check(cub::DeviceRadixSort::SortPairs(first_positions + 2 * padded, bytes, ordinals, positions,
                                                job.keys.count, 0, 8 * sizeof(Ordinal), native),
                "sort keys");
  device::check(cudaMemcpyAsync(job.output, positions.Current() + job.skip, job.count * sizeof(std::uint32_t),
                                cudaMemcpyDeviceToDevice, native),
                "sort keys");
}

}  // namespace

void order(const Ordering& job, const Stream& stream) {
  device::with_cuda_stream(stream, [&](void* native) {
    const auto sort = size_of(job.keys.type) == 8 ? order_as<std::uint64_t> : order_as<std::uint32_t>;
    sort(job, stream, static_cast<cudaStream_t>(native));
  });
}

void find(const Finding& job, const Stream& stream) {
  device::with_cuda_stream(stream, [&](void* untyped) {
    const auto native = static_cast<cudaStream_t>(untyped);
    device::check(cudaMemsetAsync(job.output, 0xff, job.length * sizeof(std::uint32_t), native), "select elements");
    std::size_t bytes = counter_bytes(job.length);
    device::check(cub::DeviceSelect::Flagged(job.counters, bytes, thrust::counting_iterator<std::uint32_t>(0), job.mask,
                                             job.output, thrust::discard_iterator<>(), job.length, native),
                  "select elements");
  });
}

}  // namespace headrace::flow::cuda
#endif
