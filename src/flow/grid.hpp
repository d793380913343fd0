#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/sizes.hpp"
#include "headrace/arrays.hpp"

// Inside the engine every array has three axes; one of fewer begins with axes of length 1.
namespace headrace::flow {

inline constexpr std::size_t kRank = 3;
using Extent = std::array<std::uint64_t, kRank>;
// Of a tile, or a count of tiles.
using Size = std::array<std::uint32_t, kRank>;

inline Extent pad(const Shape& shape, std::uint64_t fill = 1) {
  Extent extent{fill, fill, fill};
  std::copy(shape.begin(), shape.end(), extent.end() - shape.size());
  return extent;
}

template <class T>
constexpr std::uint64_t volume(const std::array<T, kRank>& lengths) {
  return std::uint64_t{lengths[0]} * lengths[1] * lengths[2];
}

// Row-major, in elements.
template <class T>
constexpr std::array<T, kRank> strides_of(const std::array<T, kRank>& lengths) {
  return {lengths[1] * lengths[2], lengths[2], 1};
}

struct Box {
  Extent start;
  Size size;
};

// An array cut into tiles of one size, but for the last along each axis. They are numbered in row-major order.
class Grid {
 public:
  Grid() = default;
  Grid(const Extent& extent, const Extent& tile) : extent_(extent), tile_(tile) {
    for (std::size_t axis = 0; axis < kRank; ++axis)
      counts_[axis] = extent[axis] == 0 ? 0 : divide_up(extent[axis], tile[axis]);
  }

  [[nodiscard]] const Extent& extent() const { return extent_; }
  [[nodiscard]] const Extent& tile() const { return tile_; }
  [[nodiscard]] const Extent& counts() const { return counts_; }
  [[nodiscard]] std::uint64_t count() const { return volume(counts_); }

  [[nodiscard]] Size position(std::uint32_t number) const {
    const auto across = static_cast<std::uint32_t>(counts_[2]);
    const auto down = static_cast<std::uint32_t>(counts_[1]);
    return {number / across / down, number / across % down, number % across};
  }
  // Along an axis that is not cut, every position means the one tile. That is how operands broadcast.
  [[nodiscard]] std::uint32_t number(const Size& at) const {
    std::uint32_t number = 0;
    for (std::size_t axis = 0; axis < kRank; ++axis) number = number * counts_[axis] + within(at, axis);
    return number;
  }
  [[nodiscard]] Box box(const Size& at) const {
    Box box{};
    for (std::size_t axis = 0; axis < kRank; ++axis) {
      box.start[axis] = within(at, axis) * tile_[axis];
      box.size[axis] = std::min(tile_[axis], extent_[axis] - box.start[axis]);
    }
    return box;
  }

 private:
  [[nodiscard]] std::uint32_t within(const Size& at, std::size_t axis) const {
    return counts_[axis] == 1 ? 0 : at[axis];
  }

  Extent extent_{};
  Extent tile_{};
  Extent counts_{};
};

}  // namespace headrace::flow
