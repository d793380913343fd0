#include "shmem/heaps.hpp"

#include <bit>

#include "base/error.hpp"

namespace headrace::shmem {

// Blocks are aligned to a cache line, and on the device as those of cudaMalloc are.
Heaps::Heaps(const Group& world, Capacities capacities, std::function<bool()> make_device_heap)
    : world_(world),
      segments_(world.access().segments()),
      make_device_heap_(std::move(make_device_heap)),
      host_(capacities.host, 64),
      device_(capacities.device, 256) {}

bool Heaps::start_device_heap() { return segments_.find(Region::device_heap) != nullptr || make_device_heap_(); }

void Heaps::barrier() const {
  world_.access().quiet();
  world_.sync();
}

// Each PE looks at the next one's choice. That one is at most one allocation ahead, so two places suffice.
void* Heaps::agree(Region region, std::optional<std::uint64_t> offset) {
  std::uint64_t& own = host_control(segments_).blocks[allocations_++ % 2];
  own = offset ? *offset + static_cast<std::uint64_t>(region) : 0;
  barrier();
  const int next = (segments_.pe() + 1) % segments_.pes();
  if (world_.access().fetch(segments_.locate(&own, sizeof own, next), {}) != own) {
    fail(Errc::invalid_argument, "PE {} gets another block; all PEs must make the same allocations in the same order",
         next);
  }
  return offset ? segments_.find(region)->start + *offset : nullptr;
}

void* Heaps::allocate(Region region, std::uint64_t size, std::uint64_t alignment, bool zeroed) {
  if (size == 0) return nullptr;
  if (!std::has_single_bit(alignment))
    fail(Errc::invalid_argument, "the alignment {} is not a power of two", alignment);
  const bool possible = alignment <= kHeapAlignment && (region == Region::host_heap || start_device_heap());
  const auto offset = possible ? allocator(region).allocate(size, alignment) : std::nullopt;
  if (offset && zeroed) std::memset(segments_.find(region)->start + *offset, 0, size);
  return agree(region, offset);
}

Target Heaps::find_block(void* block) {
  const auto place = segments_.place_of(block, 1);
  if (!place || place->region == Region::statics || !allocator(place->region).size_of(place->offset)) {
    fail(Errc::invalid_argument, "{} is not a block of a symmetric heap, or has been freed", block);
  }
  return segments_.at(*place, segments_.pe());
}

void* Heaps::reallocate(void* block, std::uint64_t size) {
  if (block == nullptr) return allocate(Region::host_heap, size);
  if (size == 0) {
    release(block);
    return nullptr;
  }
  const Target old = find_block(block);
  const Region region = old.place.region;
  Allocator& heap = allocator(region);
  barrier();
  if (heap.resize(old.place.offset, size)) return agree(region, old.place.offset);
  const auto offset = heap.allocate(size);
  if (offset) {
    world_.access().put(segments_.at({region, *offset}, segments_.pe()), old.here,
                        Layout::contiguous(*heap.size_of(old.place.offset)), Completion::blocking);
    heap.release(old.place.offset);
  }
  return agree(region, offset);
}

void Heaps::release(void* block) {
  if (block == nullptr) return;
  const Place place = find_block(block).place;
  barrier();
  allocator(place.region).release(place.offset);
}

}  // namespace headrace::shmem
