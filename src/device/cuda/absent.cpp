// Stands in for this folder in a build without CUDA.

#include "base/error.hpp"
#include "device/backend.hpp"

namespace headrace::device {

constexpr std::string_view kReason = "this build has no CUDA (install the CUDA toolkit and build again)";

std::shared_ptr<Backend> open_cuda(int /*index*/, const DeviceOptions& /*options*/) {
  throw Error(Errc::no_device, kReason);
}

std::vector<DeviceInfo> describe_gpus() { throw Error(Errc::no_device, kReason); }

}  // namespace headrace::device
