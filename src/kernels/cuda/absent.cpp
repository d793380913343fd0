// Stands in for this folder in a build without CUDA, where no CUDA device can be opened to reach it.

#include <exception>

#include "kernels/backend.hpp"

namespace headrace::kernels {

std::unique_ptr<Scanner> make_cuda_scanner(const Stream& /*stream*/) { std::terminate(); }
std::unique_ptr<SubtreeHasher> make_cuda_hasher(const Stream& /*stream*/) { std::terminate(); }

}  // namespace headrace::kernels
