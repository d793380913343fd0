#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "headrace/device.hpp"

// Copies between the packed, row-major bytes of an array and memory that holds a box of it with any strides.
namespace headrace::kernels {

struct Dimension {
  std::uint64_t length;
  // The box.
  std::uint64_t begin;
  std::uint64_t end;
  std::int64_t stride;  // In bytes.

  friend auto operator<=>(const Dimension&, const Dimension&) = default;
};

class View {
 public:
  // `corner` is the box's first element, and the box is not empty.
  View(std::byte* corner, Memory memory, std::uint64_t element_size, std::span<const Dimension> outermost_first);
  // Of packed bytes from `first` on.
  explicit View(Span bytes, std::uint64_t first = 0)
      : corner_(bytes.data()),
        memory_(bytes.memory()),
        dimensions_{{first + bytes.size(), first, first + bytes.size(), 1}} {}

  [[nodiscard]] std::byte* corner() const { return corner_; }
  [[nodiscard]] Memory memory() const { return memory_; }
  // As few as will do, innermost first. That one counts bytes.
  [[nodiscard]] std::span<const Dimension> dimensions() const { return dimensions_; }

  // Whether the box holds any of these packed bytes.
  [[nodiscard]] bool touches(std::uint64_t first, std::uint64_t size) const;

  friend auto operator<=>(const View&, const View&) = default;

 private:
  std::byte* corner_;
  Memory memory_;
  std::vector<Dimension> dimensions_;
};

// Some of the packed bytes. Those outside the box are left out.
struct Move {
  const View* view;
  std::uint64_t first;
  Span packed;
};

enum class Direction { pack, unpack };

// Queues moves whose views are of device memory, and whose packed bytes are device or pinned memory. The result must be
// kept until they have run; the views need not.
[[nodiscard]] std::shared_ptr<const void> move_on_device(std::span<const Move> moves, Direction direction,
                                                         const Stream& stream);
// For host memory, at once, on the device's workers.
void move_on_host(std::span<const Move> moves, Direction direction, const Device& device);

// What a back end runs: a share of a move.
struct Segment {
  std::byte* corner;
  std::byte* packed;
  const Dimension* dimensions;
  std::uint64_t first;
  std::uint32_t size;
  std::uint16_t rank;  // 0 for a plain copy.
  std::uint16_t unit;  // A power of two up to 16 that divides every address and length.
};

// The segments and their dimensions are pinned memory.
void move_with_cuda(std::span<const Segment> segments, Direction direction, const Stream& stream);

}  // namespace headrace::kernels
