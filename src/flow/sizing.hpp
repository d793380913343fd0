#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/sizes.hpp"

namespace headrace::flow {

// What the size of a tile follows from. It is the same on all ranks, and does not depend on how many there are.
struct Sizing {
  // Tiles to a device's memory. Many small ones leave nearly all of it to data that is used again. Few large ones
  // suit BLAS, and data that stays on the device anyway.
  static constexpr std::uint64_t kManyTiles = 128;
  static constexpr std::uint64_t kFewTiles = 32;
  // An array that passes through is cut so that its first and last tiles, which nothing overlaps, count for little.
  static constexpr std::uint64_t kTilesInArray = 64;

  // The most bytes in a value that may have to leave the device.
  [[nodiscard]] std::uint64_t host_share() const { return host_memory != 0 ? host_memory / 8 : UINT64_MAX; }
  // A power of two, so that a default budget gives the same tiles from day to day.
  [[nodiscard]] std::uint64_t share(std::uint64_t tiles) const {
    return std::clamp(std::bit_floor(std::min(device_memory / tiles, host_share())), 64 * kKiB, 512 * kMiB);
  }
  [[nodiscard]] std::uint64_t part_of(std::uint64_t array_bytes, std::uint64_t tiles) const {
    return std::max(std::bit_ceil(array_bytes / devices / tiles), 4 * kMiB);
  }
  // The most of a sparse product's dense operand that a device holds at once.
  [[nodiscard]] std::uint64_t panel_bytes() const { return std::bit_floor(device_memory) / 4; }
  [[nodiscard]] std::uint64_t usual_tile() const { return tile_size != 0 ? tile_size : share(kManyTiles); }
  // Elements in each block of a vector whose blocks the host keeps notes on. A power of two.
  [[nodiscard]] std::uint32_t block_length(std::uint64_t count, std::uint32_t element_size) const {
    const std::uint64_t bytes =
        tile_size != 0 ? tile_size : std::min(usual_tile(), part_of(count * element_size, kTilesInArray));
    return std::bit_floor(std::clamp<std::uint64_t>(bytes / element_size, 1, kLongestBlock));
  }

  static constexpr std::uint32_t kLongestBlock = 1 << 27;

  std::uint64_t device_memory = 0;  // The least of any device.
  std::uint64_t host_memory = 0;
  std::uint64_t tile_size = 0;  // If it was stated.
  std::uint64_t devices = 1;    // Of a rank.
};

}  // namespace headrace::flow
