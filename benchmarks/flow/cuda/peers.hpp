#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "workload.hpp"

// What a CUDA programmer would write without the engine. Inputs and results are pinned memory.
namespace headrace::bench {

using example::Floats;

// With all the data on the GPU at once.
struct Plain {
  std::function<void()> upload;
  std::function<void()> compute;
  std::function<void()> download;
};

// Each step waits for its end.
Plain plain_cuda(const std::string& workload, const std::vector<Floats>& inputs, const Floats& result);
// Of a * b + 1, through this many sets of buffers.
std::function<void()> buffered_pass(const std::vector<Floats>& inputs, const Floats& result, std::uint64_t piece_bytes,
                                    unsigned buffers);
std::function<void()> cublas_xt_product(const std::vector<Floats>& inputs, const Floats& result, int block);

// The blur again, as a user's functor in single precision.
flow::Array blur_by_functor(const std::vector<flow::Array>& inputs, const example::Run& run);

}  // namespace headrace::bench
