#include "store/input/choose_device.hpp"

#include <algorithm>

#include "base/sizes.hpp"
#include "device/backend.hpp"
#include "headrace/hashing.hpp"

namespace headrace::store {
namespace {

// Rough figures, from docs/performance.md. Bytes a second for one thread, and seconds.
constexpr double kHostRate = 0.8e9;
constexpr double kReadRate = 3.5e9;
constexpr double kLinkRate = 40e9;
constexpr double kGpuStartAndExit = 0.35;

constexpr std::uint64_t kGpuMemoryNeeded = 320 * kMiB;

}  // namespace

Device given_or_host(const Execution& execution) {
  return execution.device ? *execution.device : Device::open("cpu", {.threads = execution.threads});
}

Device choose_device(const Execution& execution, const Device& fallback, std::uint64_t bytes) {
  if (execution.device) return *execution.device;
  const double threads = fallback.backend().workers().size();
  const auto size = static_cast<double>(bytes);
  if (size / (threads * kHostRate) <= kGpuStartAndExit + size / std::min(threads * kReadRate, kLinkRate)) {
    return fallback;
  }
  try {
    Device gpu = Device::open("cuda", {.threads = execution.threads});
    // It may be full, or older than the kernels of this build.
    const Buffer room(gpu, kGpuMemoryNeeded);
    Blake3(Stream(gpu)).finish();
    return gpu;
  } catch (const Error&) {
    return fallback;
  }
}

}  // namespace headrace::store
