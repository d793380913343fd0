#include <array>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include <cuda_runtime.h>

#include "support/cuda/hazards.hpp"

namespace headrace::test {
namespace {

void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "a hazard failed: %s\n", cudaGetErrorString(status));
  std::abort();
}

// Each is loaded by its first launch, so each can be that only once.
template <int kNumber>
__global__ void fresh_kernel(int* never) {
  if (never != nullptr) *never = kNumber;
}

template <int... kNumbers>
const void* take_fresh_kernel(std::integer_sequence<int, kNumbers...> /*numbers*/) {
  static const std::array kernels{reinterpret_cast<const void*>(fresh_kernel<kNumbers>)...};
  static std::size_t taken = 0;
  return kernels.at(taken++);
}

void launch_fresh_kernel(cudaStream_t stream) {
  int* never = nullptr;
  void* argument = static_cast<void*>(&never);
  require(cudaLaunchKernel(take_fresh_kernel(std::make_integer_sequence<int, 64>()), 1, 1, &argument, 0, stream));
}

void create_streams(cudaStream_t /*stream*/) {
  std::array<cudaStream_t, 100> streams{};
  for (cudaStream_t& stream : streams) require(cudaStreamCreate(&stream));
  for (cudaStream_t stream : streams) require(cudaStreamDestroy(stream));
}

}  // namespace

std::vector<Hazard> prepare_hazards() {
  void* memory = nullptr;
  void* pinned = nullptr;
  require(cudaMalloc(&memory, 8 << 20));
  require(cudaMallocHost(&pinned, 8 << 20));
  return {{"a kernel's first launch", launch_fresh_kernel},
          {"cudaFree", [memory](cudaStream_t) { require(cudaFree(memory)); }},
          {"cudaFreeHost", [pinned](cudaStream_t) { require(cudaFreeHost(pinned)); }},
          {"creating streams", create_streams},
          {"cudaDeviceSynchronize", [](cudaStream_t) { require(cudaDeviceSynchronize()); }}};
}

}  // namespace headrace::test
