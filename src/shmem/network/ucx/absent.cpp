#include "base/error.hpp"
#include "shmem/network/wire.hpp"

namespace headrace::shmem {

std::unique_ptr<Wire> open_wire() {
  fail(Errc::unsupported, "some PEs share no memory, and this Headrace was built without UCX, which would join them");
}

}  // namespace headrace::shmem
