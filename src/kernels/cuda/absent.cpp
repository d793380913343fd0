// Stands in for this folder in a build without CUDA, where no CUDA device can be opened to reach it.

#include <exception>

#include "kernels/backend.hpp"
#include "kernels/moves.hpp"
#include "kernels/plane_coder.hpp"

namespace headrace::kernels {

std::unique_ptr<Scanner> make_cuda_scanner(const Stream& /*stream*/, const ChunkerOptions& /*options*/) {
  std::terminate();
}
std::unique_ptr<SubtreeHasher> make_cuda_hasher(const Stream& /*stream*/) { std::terminate(); }

std::unique_ptr<PlaneCoder> make_cuda_coder(const Stream& /*stream*/, std::size_t /*most_tasks*/) { std::terminate(); }
void move_with_cuda(std::span<const Segment> /*segments*/, Direction /*direction*/, const Stream& /*stream*/) {
  std::terminate();
}

}  // namespace headrace::kernels
