#pragma once

#include <array>
#include <cstdint>
#include <utility>

// BLAKE3's constants and its compression function, for host and device code alike. What the specification calls a chunk
// is a leaf here, since a chunk is what the chunker cuts.
namespace headrace::blake3 {

inline constexpr std::uint32_t kBlock = 64;
inline constexpr std::uint32_t kLeaf = 1024;

inline constexpr std::uint32_t kLeafStart = 1;
inline constexpr std::uint32_t kLeafEnd = 2;
inline constexpr std::uint32_t kParent = 4;
inline constexpr std::uint32_t kRoot = 8;
inline constexpr std::uint32_t kKeyed = 16;

// A chaining value, a key or a digest.
using Words = std::array<std::uint32_t, 8>;
using Block = std::array<std::uint32_t, 16>;

constexpr Words iv() {
  return {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
}

struct Mode {
  Words key = iv();
  std::uint32_t flags = 0;
};

// Which word of the block a round uses in place `index`.
constexpr std::size_t scheduled(std::size_t round, std::size_t index) {
  constexpr std::array<std::size_t, 16> kPermutation = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};
  for (; round > 0; --round) index = kPermutation[index];
  return index;
}

// The 56 mixes of a compression, as the state and block words that each one takes: four columns, then four diagonals.
inline constexpr std::size_t kMixes = 56;
template <std::size_t kStep>
struct Mix {
  static constexpr std::size_t kSlant = kStep % 8 / 4;
  static constexpr std::size_t kA = kStep % 4;
  static constexpr std::size_t kB = 4 + (kA + kSlant) % 4;
  static constexpr std::size_t kC = 8 + (kA + 2 * kSlant) % 4;
  static constexpr std::size_t kD = 12 + (kA + 3 * kSlant) % 4;
  static constexpr std::size_t kX = scheduled(kStep / 8, 2 * (kStep % 8));
  static constexpr std::size_t kY = scheduled(kStep / 8, 2 * (kStep % 8) + 1);
};

constexpr std::uint32_t rotate(std::uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

template <class M>
[[gnu::always_inline]] constexpr void mix(Block& v, const Block& block, std::uint32_t one) {
  v[M::kA] = v[M::kA] * one + block[M::kX] + v[M::kB];
  v[M::kD] = rotate(v[M::kD] ^ v[M::kA], 16);
  v[M::kC] += v[M::kD];
  v[M::kB] = rotate(v[M::kB] ^ v[M::kC], 12);
  v[M::kA] = v[M::kA] * one + block[M::kY] + v[M::kB];
  v[M::kD] = rotate(v[M::kD] ^ v[M::kA], 8);
  v[M::kC] += v[M::kD];
  v[M::kB] = rotate(v[M::kB] ^ v[M::kC], 7);
}

template <std::size_t... kSteps>
[[gnu::always_inline]] constexpr void mix_all(Block& v, const Block& block, std::uint32_t one,
                                              std::index_sequence<kSteps...> /*steps*/) {
  (mix<Mix<kSteps>>(v, block, one), ...);
}

// A GPU is faster with a `one` that its compiler cannot see through.
[[gnu::always_inline]] constexpr Words compress(const Words& chain, const Block& block, std::uint64_t counter,
                                                std::uint32_t size, std::uint32_t flags, std::uint32_t one = 1) {
  constexpr Words kIv = iv();
  const auto low = static_cast<std::uint32_t>(counter);
  const auto high = static_cast<std::uint32_t>(counter >> 32);
  Block v = {chain[0], chain[1], chain[2], chain[3], chain[4], chain[5], chain[6], chain[7],
             kIv[0],   kIv[1],   kIv[2],   kIv[3],   low,      high,     size,     flags};
  mix_all(v, block, one, std::make_index_sequence<kMixes>());
  return {v[0] ^ v[8], v[1] ^ v[9], v[2] ^ v[10], v[3] ^ v[11], v[4] ^ v[12], v[5] ^ v[13], v[6] ^ v[14], v[7] ^ v[15]};
}

[[gnu::always_inline]] constexpr Words parent(const Words& left, const Words& right, const Mode& mode, bool root) {
  const Block block = {left[0],  left[1],  left[2],  left[3],  left[4],  left[5],  left[6],  left[7],
                       right[0], right[1], right[2], right[3], right[4], right[5], right[6], right[7]};
  return compress(mode.key, block, 0, kBlock, mode.flags | kParent | (root ? kRoot : 0));
}

// The unit of work for a back end. A message is cut into subtrees at multiples of kSubtree, and the host joins them.
inline constexpr std::uint32_t kSubtree = 256 * kLeaf;

struct Subtree {
  const std::byte* data;
  std::uint64_t counter;  // Of its first leaf within the message.
  std::uint32_t size;
  std::uint32_t first_leaf;  // Among the leaves of all subtrees in the job.
  bool last;                 // It ends the message.

  [[nodiscard]] constexpr bool root() const { return last && counter == 0; }
  [[nodiscard]] constexpr std::uint32_t leaves() const { return size == 0 ? 1 : (size + kLeaf - 1) / kLeaf; }
};

}  // namespace headrace::blake3
