#pragma once

#include <span>
#include <vector>

#include "flow/graph/node.hpp"

namespace headrace::flow {

// Sorted runs that lie end to end in a vector, in blocks. Only the last run, and its last block, may be short.
struct Runs {
  std::uint64_t length;
  std::uint32_t block;
  std::uint64_t blocks_in_run;
  std::span<const std::uint64_t> first_keys;  // By block, as ordinals.
};

// The windows that merge every `fan` runs into one. None has more than `most` elements, which is at least 6 x fan
// blocks.
//
// The first keys of the blocks tell, to within a block of each run, where any rank of the result lies. So a window can
// be sure to hold a stretch of ranks, and to know how many smaller elements it holds besides. Equal keys count in the
// order of their positions, so no key is too common, and the merge is stable.
std::vector<SortWindow> plan_merges(const Runs& runs, std::uint64_t fan, std::uint64_t most);

}  // namespace headrace::flow
