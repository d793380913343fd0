#pragma once

#include "device/cuda/driver.hpp"
#include "shmem/gpu/accelerator.hpp"

namespace headrace::shmem {

// Does not own the stream.
std::unique_ptr<Lane> make_cuda_lane(CUcontext context, cudaStream_t stream);

}  // namespace headrace::shmem
