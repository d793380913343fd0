#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "kernels/blake3_core.hpp"

// The vector kernels. Each is compiled for several instruction sets, and the best that the CPU has is chosen at run
// time.
namespace headrace::kernels::simd {

// A BLAKE3 leaf or parent, as one lane of a vector takes it.
struct Node {
  const std::byte* input;
  blake3::Words* output;
  std::uint64_t counter;
  std::uint32_t size;
  std::uint16_t first_flags;  // For its first block.
  std::uint16_t last_flags;
};

// A node's output may overwrite its own input or an earlier node's. Neighbours of one size run fastest.
void hash_nodes(std::span<const Node> nodes, const blake3::Mode& mode);

// Appends gear candidates of bytes [begin, end), in no order. It finds each one, except that it may pass over those
// less than a minimum chunk after one that it has found, since that one is almost always a cut.
void scan_gear(const std::byte* bytes, std::uint64_t begin, std::uint64_t end, std::vector<std::uint64_t>& found);

// The first gear candidate in [begin, end), or `end`.
std::uint64_t first_gear_candidate(const std::byte* bytes, std::uint64_t begin, std::uint64_t end);

}  // namespace headrace::kernels::simd
