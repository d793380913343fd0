#pragma once

#include <cuda_runtime.h>

#include "device/cuda/launch.hpp"
#include "flow/kernels/cuda/cuda.hpp"

// For kernels with a thread to each element.
namespace headrace::flow::cuda {

inline device::Grid cover(std::uint64_t count) { return {divide_up(count, detail::kThreads), detail::kThreads}; }
__device__ inline std::uint32_t own_element() { return blockIdx.x * detail::kThreads + threadIdx.x; }

}  // namespace headrace::flow::cuda
