#include "headrace/shmem/shmemx.h"
#include "shmem/api/untyped.hpp"
#include "shmem/memory/statics.hpp"
#include "shmem/runtime.hpp"

namespace headrace::shmem::api {

void* on_malloc(size_t size) { return Runtime::get().heaps.allocate(Region::host_heap, size); }

void* on_malloc_with_hints(size_t size, long hints) {
  return Runtime::get().heaps.allocate((hints & SHMEMX_MALLOC_DEVICE) != 0 ? Region::device_heap : Region::host_heap,
                                       size);
}

void* on_calloc(size_t count, size_t size) {
  return Runtime::get().heaps.allocate(Region::host_heap, size_of_array(count, size), 1, true);
}

void* on_align(size_t alignment, size_t size) {
  return Runtime::get().heaps.allocate(Region::host_heap, size, alignment);
}
void* on_realloc(void* ptr, size_t size) { return Runtime::get().heaps.reallocate(ptr, size); }
void on_free(void* ptr) {
  if (!Runtime::is_alone()) Runtime::get().heaps.release(ptr);
}

int on_addr_accessible(const void* addr, int pe) {
  const Segments& segments = Runtime::get().segments;
  const bool readable = segments.find(Region::statics) != nullptr && are_constants(addr, 1);
  return static_cast<int>(pe >= 0 && pe < segments.pes() && (readable || segments.place_of(addr, 1)));
}

void* on_ptr(const void* dest, int pe) {
  return on_addr_accessible(dest, pe) != 0 ? Runtime::get().segments.locate_source(dest, 1, pe).here.address : nullptr;
}

void* on_team_ptr(shmem_team_t team, const void* dest, int pe) {
  return on_ptr(dest, on_team_translate_pe(team, pe, SHMEM_TEAM_WORLD));
}

}  // namespace headrace::shmem::api
