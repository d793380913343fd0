#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"
#include "flow/kernels/cuda/elements.cuh"

namespace headrace::flow::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(detail::kThreads) take_elements(Taking job) {
  if (own_element() < job.count) job.take<T>(own_element());
}

__global__ void __launch_bounds__(detail::kThreads) mark_heads(Marking job) {
  if (own_element() < job.keys.count) job.mark(own_element());
}

__global__ void __launch_bounds__(detail::kThreads) search_keys(Searching job) {
  if (own_element() < job.needles.count) job.search(own_element());
}

__global__ void __launch_bounds__(detail::kThreads) count_up(Counting job) {
  if (own_element() < job.count) job.output[own_element()] = job.first + own_element();
}

}  // namespace

void take(const Taking& job, const Stream& stream) {
  visit_size(job.element_size,
             [&](auto element) { device::launch(stream, take_elements<decltype(element)>, cover(job.count), job); });
}

void mark(const Marking& job, const Stream& stream) { device::launch(stream, mark_heads, cover(job.keys.count), job); }

void search(const Searching& job, const Stream& stream) {
  device::launch(stream, search_keys, cover(job.needles.count), job);
}

void count(const Counting& job, const Stream& stream) { device::launch(stream, count_up, cover(job.count), job); }

}  // namespace headrace::flow::cuda
