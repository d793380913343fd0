#pragma once

#include <functional>

#include "shmem/groups/group.hpp"
#include "shmem/memory/allocator.hpp"
#include "shmem/memory/host_regions.hpp"

namespace headrace::shmem {

// The collective allocation of both heaps. Each call has the barriers that the specification gives it, and a heap
// without room gives null on every PE.
class Heaps {
 public:
  // `make_device_heap` is collective, and is tried until it has once been true.
  Heaps(const Group& world, Capacities capacities, std::function<bool()> make_device_heap);

  void* allocate(Region region, std::uint64_t size, std::uint64_t alignment = 1, bool zeroed = false);
  void* reallocate(void* block, std::uint64_t size);
  void release(void* block);

  bool start_device_heap();

 private:
  Allocator& allocator(Region region) { return region == Region::host_heap ? host_ : device_; }
  // Throws Errc::invalid_argument unless a block starts there.
  Target find_block(void* block);
  // The barrier that ends an allocation. Throws if the PEs did not all get this block.
  void* agree(Region region, std::optional<std::uint64_t> offset);
  void barrier() const;

  const Group world_;
  const Segments& segments_;
  const std::function<bool()> make_device_heap_;
  Allocator host_;
  Allocator device_;
  std::uint64_t allocations_ = 0;
};

}  // namespace headrace::shmem
