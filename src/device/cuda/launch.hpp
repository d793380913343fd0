#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "headrace/device.hpp"

namespace headrace::device {

struct Grid {
  std::uint64_t blocks;
  unsigned threads;
  std::size_t shared_bytes = 0;  // For an array that the kernel declares without a size.
};

void launch_untyped(const Stream& stream, const void* kernel, Grid grid, void* argument);
void load_untyped(const Device& device, const void* kernel);

// Calls `action` with the cudaStream_t, while its GPU is the thread's current one.
void with_cuda_stream(const Stream& stream, const std::function<void(void*)>& action);

// Queues a kernel on a stream of a CUDA device. Its parameters are one struct, so the compiler checks them.
template <class Argument>
void launch(const Stream& stream, void (*kernel)(Argument), Grid grid, Argument argument) {
  launch_untyped(stream, reinterpret_cast<const void*>(kernel), grid, &argument);
}

// A kernel's first launch loads it, which waits for everything on the GPU. This does so at a moment of our choosing.
template <class Argument>
void load(const Device& device, void (*kernel)(Argument)) {
  load_untyped(device, reinterpret_cast<const void*>(kernel));
}

}  // namespace headrace::device
