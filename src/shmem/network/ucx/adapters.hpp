#pragma once

namespace headrace::shmem {

// Whether one of UCX's network adapters reads and writes host memory, or GPU memory, with no help from its owner. UCX
// offers that over TCP too, but then copies in small pieces, and from a GPU in the program's context.
bool an_adapter_reaches(bool gpu_memory);

}  // namespace headrace::shmem
