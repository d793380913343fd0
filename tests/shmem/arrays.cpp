#include "shmem/arrays.hpp"

#include "base/sizes.hpp"
#include "shmem/memory/allocator.hpp"

namespace headrace::test {
namespace {

alignas(64) std::array<std::byte, 96 * kMiB> variables;

shmem::Mapping allocate(Space space, std::size_t size) {
  static shmem::Allocator statics(variables.size(), 64);
  switch (space) {
    case Space::statics: {
      const std::uint64_t offset = statics.allocate(size).value();
      return {&variables[offset], [offset](std::byte*) { statics.release(offset); }};
    }
    case Space::host_heap:
      return {static_cast<std::byte*>(shmem_malloc(size)), shmem_free};
    case Space::device_heap:
      return {static_cast<std::byte*>(shmem_malloc_with_hints(size, SHMEMX_MALLOC_DEVICE)), shmem_free};
    case Space::pinned:
      return machine().allocate_pinned(size);
    case Space::device:
      return machine().allocate_on_device(size);
    case Space::pageable:
      break;
  }
  return shmem::map_private(size);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, Space space) {
  return out << std::array{"statics", "host_heap", "device_heap", "pageable", "pinned", "device"}.at(
             static_cast<int>(space));
}

Block::Block(Space space, const void* contents, std::size_t size) : memory_(allocate(space, size)) {
  machine().copy(memory_.get(), contents, size);
  shmem_barrier_all();
}

}  // namespace headrace::test
