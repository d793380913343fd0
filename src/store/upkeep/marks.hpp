#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/progress.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/snapshots/catalog.hpp"

namespace headrace::store {

struct PackMarks {
  // By ordinal. Every copy of a live chunk is marked.
  std::vector<bool> live;
  // Each live chunk counts here for one pack only, the one that look-ups prefer.
  std::uint32_t preferred_chunks = 0;
  std::uint64_t preferred_bytes = 0;
};

// By pack id. Throws Errc::damaged if a snapshot cannot be followed to the end, since it may need anything.
std::map<std::string, PackMarks> mark_live_chunks(const std::vector<Snapshot>& snapshots, ChunkReader& reader,
                                                  ProgressMeter& meter);

}  // namespace headrace::store
