// Stands in for this folder in a build without CUDA, where no CUDA device can be opened to reach it.

#include <exception>

#include "transfer/drain.hpp"

namespace headrace::transfer {

void drain_on_cuda(const Stream& /*stream*/, const Drain& /*drain*/) { std::terminate(); }
void load_cuda_drain(const Device& /*device*/) { std::terminate(); }

}  // namespace headrace::transfer
