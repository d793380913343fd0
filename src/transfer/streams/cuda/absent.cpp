// Stands in for this folder in a build without CUDA, where no CUDA device can be opened to reach it.

#include <exception>

#include "transfer/streams/orders.hpp"

namespace headrace::transfer {

void queue_round_on_cuda(const Stream& /*stream*/, const Round& /*round*/, unsigned /*blocks*/) { std::terminate(); }
void load_cuda_copier(const Device& /*device*/) { std::terminate(); }

}  // namespace headrace::transfer
