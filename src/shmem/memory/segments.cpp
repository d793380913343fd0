#include "shmem/memory/segments.hpp"

#include "base/error.hpp"
#include "shmem/memory/statics.hpp"

namespace headrace::shmem {

void Segments::add(Region region, Segment segment) {
  const auto index = static_cast<std::size_t>(region);
  segments_[index] = std::move(segment);
  added_[index].store(&segments_[index], std::memory_order_release);
}

Target Segments::locate_constant(const void* address, std::uint64_t bytes) const {
  if (find(Region::statics) == nullptr || !are_constants(address, bytes)) refuse_address(address, bytes);
  return {pe_, {}, {address, Locality::pageable}};
}

void Segments::refuse_pe(int pe) const {
  fail(Errc::invalid_argument, "there is no PE {}; the job has PEs 0 to {}", pe, pes_ - 1);
}

void Segments::refuse_address(const void* address, std::uint64_t bytes) const {
  if (place_of(address, 1))
    fail(Errc::invalid_argument, "{} bytes at {} run past the end of symmetric memory", bytes, address);
  const char* reason = "it is neither on a symmetric heap nor a global or static variable of the executable";
  if (find(Region::statics) == nullptr) {
    reason = shared_statics() == nullptr
                 ? "it is not on a symmetric heap, and the program had threads before it loaded the library"
                 : "it is not on a symmetric heap, and the PEs run different executables";
  }
  fail(Errc::invalid_argument, "{} is not a symmetric address: {}", address, reason);
}

void Segments::refuse_alignment(const void* address, std::uint64_t width) {
  fail(Errc::invalid_argument, "{} is not aligned to the {} bytes of its type", address, width);
}

}  // namespace headrace::shmem
