#pragma once

#include <set>

#include "base/progress.hpp"
#include "kernels/moves.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/tree/chunk_list.hpp"
#include "store/typed/lanes.hpp"

namespace headrace::store {

// The row-major bytes of one shard, which are a range of a list, and where a box of them is wanted.
struct TypedRead {
  Ref list;
  std::uint64_t offset;
  std::uint64_t size;
  kernels::View view;
};

// Reads only the chunks that the boxes touch. They are decoded and checked on the device, and only then written. Gives
// the places in `reads` of those that are incomplete, because a chunk is missing or damaged.
std::set<std::size_t> read_typed(std::span<const TypedRead> reads, Lanes& lanes, ChunkReader& reader,
                                 ProgressMeter& meter);

}  // namespace headrace::store
