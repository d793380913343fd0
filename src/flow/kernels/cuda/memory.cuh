#pragma once

#include <array>

namespace headrace::flow::cuda {

// Elements that a thread loads or stores at once.
template <class T>
struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Four {
  std::array<T, 4> elements;
};

// Into the L2 cache, without waiting.
__device__ __forceinline__ void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

}  // namespace headrace::flow::cuda
