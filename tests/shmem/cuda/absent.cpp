#include "shmem/machine.hpp"

namespace headrace::test {

std::unique_ptr<Machine> make_cuda_machine() { return nullptr; }

}  // namespace headrace::test
