#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/progress.hpp"
#include "base/threads.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/snapshots/catalog.hpp"

namespace headrace::store {

struct PackMarks {
  // By ordinal. Of a live chunk's copies, all the whole ones are marked, or all the deltas on one base and that base.
  std::vector<bool> live;
  // Each live chunk counts here for one pack only, the one that look-ups prefer.
  std::uint32_t preferred_chunks = 0;
  std::uint64_t preferred_bytes = 0;
};

// A base that no snapshot names, and all the deltas that keep it alive, oldest first.
struct Family {
  std::uint64_t base_size = 0;  // Stored, as is the next.
  std::uint64_t delta_size = 0;
  std::uint64_t newest_size = 0;
  std::uint32_t order = 0;  // Of the newest, among the chunks of its snapshot.
  std::vector<Digest> members;
};

struct Marks {
  std::unordered_map<std::string, PackMarks> packs;  // By id.
  // In a huge store, only a random share of them.
  std::vector<Family> families;
};

// Throws Errc::damaged if a snapshot cannot be followed to the end, since it may need anything.
Marks mark_live_chunks(const std::vector<Snapshot>& snapshots, ChunkReader& reader, ThreadPool& workers,
                       ProgressMeter& meter);

}  // namespace headrace::store
