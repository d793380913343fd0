#pragma once

#include "base/progress.hpp"
#include "headrace/checkpoint.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/snapshots/catalog.hpp"
#include "store/tree/entry.hpp"
#include "store/typed/lanes.hpp"

namespace headrace::store {

struct OpenCheckpoint {
  // Throws Errc::damaged where the list of arrays cannot be read.
  OpenCheckpoint(std::shared_ptr<Disk> disk, Snapshot snapshot);

  // Empty where there are none. Throws Errc::damaged.
  std::string read_values();
  // Throws Errc::invalid_argument, listing every array that does not match the snapshot.
  void require_loadable(const std::vector<Array>& into, const Device& device) const;
  // Gives the names of those that are incomplete because the store is damaged.
  std::vector<std::string> load(const std::vector<Array>& into, Lanes& lanes, ProgressMeter& meter);

  const std::shared_ptr<Disk> disk;
  const Snapshot snapshot;
  Index index;
  ChunkReader reader;
  std::vector<Entry> entries;
  std::vector<ArrayInfo> arrays;
  std::string values;  // Once Checkpoint has read them.
};

}  // namespace headrace::store
