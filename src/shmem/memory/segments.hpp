#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "shmem/memory/mapping.hpp"
#include "shmem/operations.hpp"

namespace headrace::shmem {

// One region of symmetric memory, as this process sees it.
struct Segment {
  std::byte* start = nullptr;  // Of this PE's own.
  std::uint64_t size = 0;
  Locality locality = Locality::pageable;
  std::vector<Mapping> mappings;  // By PE; null for those that only the network reaches.
};

// Saturates, so that a count which overflows is refused as too long rather than taken for a small one.
inline std::uint64_t size_of_array(std::uint64_t count, std::uint64_t element) {
  std::uint64_t bytes = 0;
  return __builtin_mul_overflow(count, element, &bytes) ? UINT64_MAX : bytes;
}

// Translates the program's symmetric addresses. Any thread may ask while another adds a region.
class Segments {
 public:
  Segments(int pe, int pes) : pe_(pe), pes_(pes) {}

  [[nodiscard]] int pe() const { return pe_; }
  [[nodiscard]] int pes() const { return pes_; }

  // Once for each region.
  void add(Region region, Segment segment);
  // Null until it is added.
  [[nodiscard]] const Segment* find(Region region) const {
    return added_[static_cast<std::size_t>(region)].load(std::memory_order_acquire);
  }

  // Nothing unless all the bytes lie in one region.
  [[nodiscard]] std::optional<Place> place_of(const void* address, std::uint64_t bytes) const {
    for (const Region region : {Region::host_heap, Region::statics, Region::device_heap}) {
      const Segment* segment = find(region);
      if (segment == nullptr) continue;
      const std::uint64_t offset =
          reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(segment->start);
      if (offset < segment->size && bytes <= segment->size - offset) return Place{region, offset};
    }
    return std::nullopt;
  }

  [[nodiscard]] Target at(Place place, int pe) const {
    const Segment& segment = *find(place.region);
    std::byte* start = segment.mappings[pe].get();
    return {pe, place, {start == nullptr ? nullptr : start + place.offset, segment.locality}};
  }

  // These throw Errc::invalid_argument for a PE that does not exist, or bytes that are not symmetric.
  [[nodiscard]] Target locate(const void* address, std::uint64_t bytes, int pe) const {
    check_pe(pe);
    const auto place = place_of(address, bytes);
    if (!place) refuse_address(address, bytes);
    return at(*place, pe);
  }
  [[nodiscard]] Target locate_word(const void* address, std::uint64_t width, int pe) const {
    if ((reinterpret_cast<std::uintptr_t>(address) & (width - 1)) != 0) refuse_alignment(address, width);
    return locate(address, width, pe);
  }
  // What is only read may also be a constant, of which this PE's own copy serves.
  [[nodiscard]] Target locate_source(const void* address, std::uint64_t bytes, int pe) const {
    check_pe(pe);
    const auto place = place_of(address, bytes);
    return place ? at(*place, pe) : locate_constant(address, bytes);
  }
  void check_pe(int pe) const {
    if (pe < 0 || pe >= pes_) refuse_pe(pe);
  }

 private:
  [[nodiscard]] Target locate_constant(const void* address, std::uint64_t bytes) const;
  [[noreturn]] void refuse_pe(int pe) const;
  [[noreturn]] void refuse_address(const void* address, std::uint64_t bytes) const;
  [[noreturn]] static void refuse_alignment(const void* address, std::uint64_t width);

  const int pe_;
  const int pes_;
  std::array<std::atomic<const Segment*>, kRegions> added_{};
  std::array<Segment, kRegions> segments_;
};

}  // namespace headrace::shmem
