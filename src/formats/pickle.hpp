#pragma once

#include "formats/object_graph.hpp"
#include "formats/reader.hpp"

namespace headrace::formats {

// Large values are passed over, so this bounds the reading and not the memory.
inline constexpr std::uint64_t kLargestPickle = 4 * kGiB;
// A tensor takes about 33. No opcode adds more than one node, one entry of the stack or, on average, one edge or one
// entry of the memo, so this bounds those too.
inline constexpr std::uint64_t kMostOpcodes = 1 << 24;
// Longer strings are opaque.
inline constexpr std::uint64_t kLongestPickleString = 4 * kKiB;

struct Pickle {
  ObjectGraph graph;
  ObjectGraph::Id root = ObjectGraph::kOpaque;
};

// Follows the opcodes of protocols 2 to 5 without importing or calling anything. Throws Malformed.
Pickle scan_pickle(Reader& reader, Region region);

}  // namespace headrace::formats
