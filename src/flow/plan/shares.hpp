#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace headrace::flow {

// Gives each device one stretch of an axis, in proportion to its memory. A tile then has the same owner in every pass
// and every run, and only the ends of stretches need another device's tiles.
class Shares {
 public:
  explicit Shares(const std::vector<std::uint64_t>& capacities);

  struct Range {
    std::uint32_t first;
    std::uint32_t end;
  };

  struct Turn {
    std::uint32_t device;
    // Orders the tiles of all devices so that they advance together. Neighbours go opposite ways, and so reach the
    // border between them at the same time. It goes by the part of the axis that is done with the tile, and is below
    // 2^40.
    std::uint64_t when;
  };

  [[nodiscard]] std::uint32_t devices() const { return before_.size() - 1; }
  [[nodiscard]] Turn turn(std::uint32_t index, std::uint32_t count, bool backwards) const;
  // The owners of a product's tiles, given the work of each in row-major order. Each gets nearly a rectangle.
  [[nodiscard]] std::vector<std::uint32_t> divide(std::span<const double> work, std::uint32_t columns) const;

 private:
  [[nodiscard]] Range range(std::uint32_t device, std::uint32_t count) const;

  std::vector<double> before_;  // By device: the part of all memory that earlier ones have.
};

}  // namespace headrace::flow
