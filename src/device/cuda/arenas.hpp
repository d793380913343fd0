#pragma once

#include <memory>

#include "base/threads.hpp"
#include "device/arena.hpp"
#include "device/cuda/driver.hpp"
#include "device/pinned_pool.hpp"

namespace headrace::device {

std::unique_ptr<Arena> make_gpu_arena(CUcontext context, int index, std::uint64_t capacity, Budget& budget);
// For one of those, while it is empty.
void admit_gpu(Arena& arena, int index);
// Pinned for every GPU of the process.
std::unique_ptr<Arena> make_pinned_arena(CUcontext context, std::uint64_t capacity, ThreadPool& workers);

}  // namespace headrace::device
