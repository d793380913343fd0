#pragma once

#include <memory>

#include "base/threads.hpp"
#include "device/arena.hpp"
#include "device/cuda/driver.hpp"
#include "device/pinned_pool.hpp"

namespace headrace::device {

std::unique_ptr<Arena> make_gpu_arena(CUcontext context, int index, std::uint64_t capacity, Budget& budget);
// Pinned for every GPU of the process.
std::unique_ptr<Arena> make_pinned_arena(CUcontext context, std::uint64_t capacity, ThreadPool& workers);

}  // namespace headrace::device
