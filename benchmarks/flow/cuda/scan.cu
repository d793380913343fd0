#include "flow/cuda/scan.hpp"

// Only nvcc can read CUB.
#ifdef __CUDACC__
#include <cub/device/device_scan.cuh>

#include "device/cuda/driver.hpp"

namespace headrace::bench {

void cub_prefix_sum(void* scratch, std::size_t& scratch_bytes, const float* input, float* output, std::uint64_t count) {
  device::check(cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, input, output, count), "scan");
}

}  // namespace headrace::bench
#endif
