#pragma once

#include "store/upkeep/marks.hpp"

// Frees bases that only deltas still need: the newest of a family is written whole, and the others as deltas on that.
// The old copies are left for a later marking to find needless.
namespace headrace::store {

// Drops the families that would gain too little, and gives roughly what the rest would gain.
std::uint64_t keep_worth_rebasing(std::vector<Family>& families);

// Gives the bytes written, which are durable and indexed. A family that turns out to gain nothing is left as it is.
std::uint64_t rebase(const std::vector<Family>& families, ChunkReader& reader, Lease& lease, ThreadPool& workers,
                     ProgressMeter& meter);

}  // namespace headrace::store
