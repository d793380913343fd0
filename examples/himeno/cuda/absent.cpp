#include <stdexcept>

#include "grid.hpp"

constexpr const char* kReason = "this example was built without CUDA";

Lane make_gpu_lane(const headrace::Device& /*device*/) { throw std::runtime_error(kReason); }
std::shared_ptr<std::byte> allocate_pinned(std::size_t /*size*/) { throw std::runtime_error(kReason); }
