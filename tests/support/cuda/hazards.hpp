#pragma once

#include <functional>
#include <string>
#include <vector>

#include <cuda_runtime_api.h>

namespace headrace::test {

// A call that may wait for all of the GPU's work while it holds the driver. It would never return if a pending transfer
// needed a CUDA call to go on.
struct Hazard {
  std::string name;
  std::function<void(cudaStream_t)> strike;
};

// Each may strike once.
std::vector<Hazard> prepare_hazards();

}  // namespace headrace::test
