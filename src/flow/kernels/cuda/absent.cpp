// Stands in for this folder in a build without CUDA, where no stream is a GPU's.

#include "base/error.hpp"
#include "flow/kernels/kernels.hpp"

namespace headrace::flow {

std::unique_ptr<Kernels> make_cuda_kernels(const Stream& /*stream*/) {
  fail(Errc::no_device, "this build has no CUDA");
}

}  // namespace headrace::flow
