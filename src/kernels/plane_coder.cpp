#include "kernels/plane_coder.hpp"

#include "device/backend.hpp"

namespace headrace::kernels {

std::unique_ptr<PlaneCoder> PlaneCoder::make(const Stream& stream, std::size_t most_tasks) {
  return stream.device().backend().kind() == device::Kind::cuda ? make_cuda_coder(stream, most_tasks)
                                                                : make_host_coder(stream);
}

}  // namespace headrace::kernels
