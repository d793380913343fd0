#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::bench {

// CUB's, in single precision, on the default stream. Without scratch memory it only sets how much it needs.
void cub_prefix_sum(void* scratch, std::size_t& scratch_bytes, const float* input, float* output, std::uint64_t count);

}  // namespace headrace::bench
