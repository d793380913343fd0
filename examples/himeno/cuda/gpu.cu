#include <stdexcept>

#include <cuda_runtime.h>

#include "grid.hpp"

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

__global__ void sweep_points(Sweep sweep) {
  const int k = blockIdx.x * blockDim.x + threadIdx.x;
  if (k > 0 && k < sweep.columns - 1) sweep.at(sweep.first + blockIdx.z, 1 + blockIdx.y, k);
}

}  // namespace

Lane make_gpu_lane(const headrace::Device& device) {
  check(cudaSetDevice(device.name().back() - '0'));
  cudaStream_t native = nullptr;
  check(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking));
  const std::shared_ptr<CUstream_st> stream(native, cudaStreamDestroy);
  return {
      headrace::Stream::from_cuda(device, native), [stream](Sweep sweep) {
        if (sweep.first >= sweep.last) return;
        const dim3 blocks((sweep.columns + 255) / 256, sweep.rows - 2, sweep.last - sweep.first);
        void* argument = &sweep;
        check(cudaLaunchKernel(reinterpret_cast<const void*>(sweep_points), blocks, 256, &argument, 0, stream.get()));
      }};
}

std::shared_ptr<std::byte> allocate_pinned(std::size_t size) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, size));
  return {static_cast<std::byte*>(memory), cudaFreeHost};
}
