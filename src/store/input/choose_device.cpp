#include "store/input/choose_device.hpp"

#include <atomic>

#include "base/sizes.hpp"
#include "device/backend.hpp"
#include "headrace/hashing.hpp"
#include "store/model/costs.hpp"

namespace headrace::store {
namespace {

// Less is done before the model has been looked up.
constexpr double kLeastForGpu = 4 * kMiB;
constexpr std::uint64_t kGpuMemoryNeeded = 320 * kMiB;

}  // namespace

Device given_or_host(const Execution& execution) {
  return execution.device ? *execution.device : Device::open("cpu", {.threads = execution.threads});
}

bool gpu_is_faster(const Job& job, unsigned threads, bool started) {
  if (static_cast<double>(job.bytes) * job.weight < kLeastForGpu) return false;
  const auto seconds = [&](bool gpu) {
    const Forecast times = forecast({job.work, gpu, threads}, job.bytes, job.weight);
    return times.total - (started ? times.start_up : 0);
  };
  return seconds(true) < seconds(false);
}

Device choose_device(const Execution& execution, const Device& fallback, const Job& job) {
  static std::atomic<bool> started = false;
  if (execution.device) return *execution.device;
  if (!gpu_is_faster(job, fallback.backend().workers().size(), started)) return fallback;
  try {
    Device gpu = Device::open("cuda", {.threads = execution.threads});
    // It may be full, or older than the kernels of this build.
    const Buffer room(gpu, kGpuMemoryNeeded);
    Blake3(Stream(gpu)).finish();
    started = true;
    return gpu;
  } catch (const Error&) {
    return fallback;
  }
}

}  // namespace headrace::store
