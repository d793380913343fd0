#include "shmem/gpu/accelerator.hpp"

namespace headrace::shmem {

std::unique_ptr<Accelerator> find_accelerator() { return nullptr; }

}  // namespace headrace::shmem
