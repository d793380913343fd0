#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

// The words in which the parts of the library describe work to each other, to a GPU and to other nodes.
namespace headrace::shmem {

enum class Region : std::uint32_t { statics, host_heap, device_heap };
inline constexpr std::size_t kRegions = 3;

// Names the same symmetric object on every PE.
struct Place {
  Region region = Region::statics;
  std::uint64_t offset = 0;
};

// Where memory lies, as far as the way to copy it goes. `shared` is a heap in host memory, ours or a neighbour's.
enum class Locality { pageable, shared, pinned, device };

// Memory of this process. A copy only reads its source, but one type serves both ends.
struct Local {
  Local(const void* address, Locality locality)
      : address(static_cast<std::byte*>(const_cast<void*>(address))), locality(locality) {}

  [[nodiscard]] bool on_device() const { return locality == Locality::device; }
  [[nodiscard]] Local after(std::uint64_t bytes) const { return {address + bytes, locality}; }

  std::byte* address;
  Locality locality;
};

// A symmetric object on one PE.
struct Target {
  [[nodiscard]] bool mapped() const { return here.address != nullptr; }
  [[nodiscard]] Target after(std::uint64_t bytes) const {
    return {pe, {place.region, place.offset + bytes}, mapped() ? here.after(bytes) : here};
  }

  int pe;
  Place place;
  Local here;  // Its address is null where only the network reaches it.
};

// Elements of equal size, each a pitch after the last. A contiguous run is one element.
struct Layout {
  static Layout contiguous(std::uint64_t bytes) { return {1, bytes, bytes, bytes}; }

  [[nodiscard]] bool strided() const { return count > 1; }
  [[nodiscard]] std::uint64_t bytes() const { return count * element; }
  [[nodiscard]] std::uint64_t to_extent() const { return (count - 1) * to_pitch + element; }
  [[nodiscard]] std::uint64_t from_extent() const { return (count - 1) * from_pitch + element; }
  // The two halves of the same copy, through a buffer that has no gaps.
  [[nodiscard]] Layout packing() const { return {count, element, element, from_pitch}; }
  [[nodiscard]] Layout unpacking() const { return {count, element, to_pitch, element}; }

  std::uint64_t count, element, to_pitch, from_pitch;
};

// What staging buffers hold and messages carry at most.
inline constexpr std::uint64_t kPieceBytes = std::uint64_t{1} << 20;

struct Piece {
  Layout layout;
  std::uint64_t to, from;  // Its offsets within the whole.
};

inline std::uint64_t count_pieces(const Layout& whole) {
  if (!whole.strided()) return (whole.element + kPieceBytes - 1) / kPieceBytes;
  const std::uint64_t most = kPieceBytes / whole.element;
  return (whole.count + most - 1) / most;
}

inline Piece piece_of(const Layout& whole, std::uint64_t index) {
  if (!whole.strided()) {
    const std::uint64_t start = index * kPieceBytes;
    return {Layout::contiguous(std::min(kPieceBytes, whole.element - start)), start, start};
  }
  const std::uint64_t most = kPieceBytes / whole.element;
  const std::uint64_t first = index * most;
  return {{std::min(most, whole.count - first), whole.element, whole.to_pitch, whole.from_pitch},
          first * whole.to_pitch,
          first * whole.from_pitch};
}

// An update of an aligned word of 4 or 8 bytes. Each gives the word's value before it.
struct Atomic {
  enum Kind : std::uint32_t { fetch, swap, compare_swap, add, bit_and, bit_or, bit_xor };

  Kind kind = fetch;
  std::uint32_t width = 8;
  std::uint64_t operand = 0;
  std::uint64_t expected = 0;
};

// An update that follows the data of a put, on the same PE.
struct Signal {
  Target word;
  Atomic update;
};

// Whether a call waits until its local buffer is free again, or leaves that to the next quiet.
enum class Completion { blocking, deferred };

}  // namespace headrace::shmem
