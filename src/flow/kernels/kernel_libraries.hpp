#pragma once

#include <filesystem>
#include <vector>

#include "headrace/flow_kernels.hpp"

namespace headrace::flow {

// The libraries are never unloaded. Throws where a kernel could not run on the engine's devices.
KernelList load_kernels(const std::vector<std::filesystem::path>& libraries, bool for_gpu);

}  // namespace headrace::flow
