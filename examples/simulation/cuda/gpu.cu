#include <stdexcept>

#include <cuda_runtime.h>

#include "diffusion.hpp"

namespace {

constexpr unsigned kThreads = 256;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

__global__ void diffuse(Diffusion step) {
  const std::size_t cell = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  if (cell < step.rows * step.columns) step(cell);
}

}  // namespace

shmemx_stream_t create_cuda_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void launch(const Diffusion& step, shmemx_stream_t stream) {
  Diffusion argument = step;
  void* arguments = &argument;
  const auto blocks = static_cast<unsigned>((step.rows * step.columns + kThreads - 1) / kThreads);
  check(cudaLaunchKernel(diffuse, blocks, kThreads, &arguments, 0, stream));
}
