#pragma once

#include <array>
#include <cstdint>

#include "headrace/chunking.hpp"
#include "headrace/device.hpp"
#include "kernels/blake3_core.hpp"

// What the .cu files offer. Each function queues kernels and returns.
namespace headrace::kernels::cuda {

// A warp or a block scans one tile.
inline constexpr std::uint32_t kTile = 32 << 10;

// A tile's first candidates, in order. Ordinary data has one to every other tile, but there is no upper bound.
struct alignas(16) TileCandidates {
  static constexpr std::uint32_t kListed = 7;

  std::array<std::uint16_t, kListed> offsets;
  std::uint16_t count;  // Above kListed, ask for the tile's bitmap.
};

struct Scan {
  // Tiles count from here, which is aligned to 16 bytes. Only [begin, end) of it is read.
  const std::byte* base;
  std::uint32_t begin;
  std::uint32_t end;
  std::uint32_t first_tile;
  std::uint32_t tiles;
  // One of these is set. The bitmap has a bit for each byte from the first tile on.
  TileCandidates* lists;
  std::uint32_t* bitmap;
};

void scan_gear(const Stream& stream, const Scan& scan);
// The first window starts at `first_start` from the base. A candidate is the last byte of its window.
void scan_windows(const Stream& stream, const Scan& scan, const WindowOptions& window, std::uint32_t first_start);

struct Hashing {
  const blake3::Subtree* subtrees;
  std::uint32_t subtree_count;
  std::uint32_t leaf_count;
  blake3::Mode mode;
  blake3::Words* scratch;  // One for each leaf.
  blake3::Words* values;   // One for each subtree.
};

void hash_subtrees(const Stream& stream, const Hashing& hashing);

}  // namespace headrace::kernels::cuda
