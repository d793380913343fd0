#pragma once

#include "headrace/device.hpp"

// The library's MD5 kernels with one of StoreGPU's optimisations taken out. Each queues a kernel on a CUDA stream. The
// spans are aligned device memory.
namespace headrace::bench {

enum class Layout { no_shared_memory, conflicting_banks };

// The segments are whole, and multiples of 128 bytes.
void md5_segments(Layout layout, ConstSpan bytes, std::uint64_t segment_size, Span digests, const Stream& stream);

// The whole digest of each of the first windows of 20 bytes at step 4, as many as `digests` holds, which is a multiple
// of four. Less than 2 GiB.
void md5_windows(ConstSpan bytes, Span digests, const Stream& stream);

}  // namespace headrace::bench
