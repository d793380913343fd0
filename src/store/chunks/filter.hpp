#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/bytes.hpp"
#include "base/sizes.hpp"
#include "headrace/hashing.hpp"

namespace headrace::store {

// Scales 32 evenly spread bits to [0, count).
constexpr std::uint32_t scale(std::uint32_t bits, std::uint64_t count) {
  return static_cast<std::uint32_t>(bits * count >> 32);
}

// A blocked Bloom filter of hashes: each sets one bit in every word of one 32-byte block, so a query reads one line.
class Filter {
 public:
  static constexpr std::size_t kBlockSize = 32;

  // Sixteen bits for each hash let about one absent hash in 800 through.
  static std::uint64_t blocks_for(std::uint64_t hashes) { return divide_up(std::max<std::uint64_t>(hashes, 1), 16); }

  explicit Filter(std::uint64_t blocks) : words_(blocks * 8) {}

  void insert(const Digest& hash) {
    for (std::size_t i = 0; i < 8; ++i) words_[block(hash) + i] |= bit(hash, i);
  }

  [[nodiscard]] bool may_hold(const Digest& hash) const {
    std::uint32_t missing = 0;
    for (std::size_t i = 0; i < 8; ++i) missing |= bit(hash, i) & ~words_[block(hash) + i];
    return missing == 0;
  }

  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(words_)); }

 private:
  [[nodiscard]] std::size_t block(const Digest& hash) const {
    return std::size_t{8} * scale(load<std::uint32_t>(&hash.bytes[8]), words_.size() / 8);
  }
  static std::uint32_t bit(const Digest& hash, std::size_t word) { return 1U << hash.bytes[16 + word] % 32; }

  std::vector<std::uint32_t> words_;
};

}  // namespace headrace::store
