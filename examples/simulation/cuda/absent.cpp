#include <stdexcept>

#include "diffusion.hpp"

shmemx_stream_t create_cuda_stream() { throw std::runtime_error("there is a GPU, but this was built without CUDA"); }

void launch(const Diffusion& /*step*/, shmemx_stream_t /*stream*/) {}
