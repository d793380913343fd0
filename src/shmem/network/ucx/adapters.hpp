#pragma once

namespace headrace::shmem {

// Whether one of UCX's network adapters registers GPU memory. A UCX that knows CUDA takes such memory even where none
// does, and then copies it through the host in small pieces.
bool an_adapter_registers_gpu_memory();

}  // namespace headrace::shmem
