#pragma once

#include <string>
#include <vector>

#include "store/state/sources.hpp"
#include "store/tree/entry.hpp"

// From arrays in memory to the root folder of a snapshot.
namespace headrace::store {

struct SavedShard {
  std::string name;
  DType type;
  Shape whole_shape;
  Box box;
  Ref content;
};

// With their contents still to come.
std::vector<SavedShard> describe_shards(const std::vector<ConstArray>& arrays);

// Stores the chunks and the list of each array's bytes, with deltas on the arrays below `parent`.
TypedCounts store_shards(const Sources& sources, const Ref& parent, const TypedWriter& typed,
                         std::vector<SavedShard>& shards, const std::function<void()>& views_read);

// Throws Errc::invalid_argument unless the shards make up whole arrays and the values are JSON or empty.
void require_whole_state(const std::vector<SavedShard>& shards, std::string_view values);

// Stores the root folder, and counts the arrays and their bytes in `info`.
Ref store_state(const std::vector<SavedShard>& shards, std::string_view values, const PutChunk& put,
                SnapshotInfo& info);

}  // namespace headrace::store
