#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"

// Which bits of a blocked Bloom filter a hash sets: one in each 32-bit word of one block, so that a query reads memory
// once. For host and device code alike. Stores keep filters on disk, so this is part of their format.
namespace headrace::bloom {

inline constexpr std::size_t kHashSize = 32;

// Eight words, taken in pairs, which halves the atomic operations of an insertion.
struct alignas(32) Block {
  static constexpr unsigned kPairs = 4;

  std::array<std::uint64_t, kPairs> pairs;
};

// The parts of a hash that count.
struct Probe {
  static constexpr std::size_t kPlaceAt = 8;
  static constexpr std::size_t kPicksAt = 16;

  static Probe of(const void* hash) {
    const auto* bytes = static_cast<const std::byte*>(hash);
    return {load<std::uint32_t>(bytes + kPlaceAt), load<std::uint64_t>(bytes + kPicksAt)};
  }

  [[nodiscard]] constexpr std::uint64_t block_among(std::uint64_t blocks) const { return place * blocks >> 32; }

  [[nodiscard]] constexpr std::uint64_t bits_in(unsigned pair) const {
    const auto two = static_cast<std::uint32_t>(picks >> 16 * pair);
    return std::uint64_t{1U << (two >> 8) % 32} << 32 | 1U << two % 32;
  }

  constexpr void set_in(Block& block) const {
    for (unsigned pair = 0; pair < Block::kPairs; ++pair) block.pairs[pair] |= bits_in(pair);
  }

  [[nodiscard]] constexpr bool is_set_in(const Block& block) const {
    std::uint64_t missing = 0;
    for (unsigned pair = 0; pair < Block::kPairs; ++pair) missing |= bits_in(pair) & ~block.pairs[pair];
    return missing == 0;
  }

  std::uint32_t place;
  std::uint64_t picks;  // A byte for each word.
};

}  // namespace headrace::bloom
