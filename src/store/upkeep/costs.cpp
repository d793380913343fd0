#include "headrace/store.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/disk/config.hpp"
#include "store/snapshots/catalog.hpp"
#include "store/tree/browse.hpp"
#include "store/upkeep/copy_set.hpp"

namespace headrace {

SnapshotCosts Store::costs() const {
  using namespace store;
  require_store(*disk_);
  const std::vector<Snapshot> snapshots = read_snapshots(*disk_);
  Index index(*disk_);
  ChunkReader reader(index);
  // Visits once each copy that a restore would read.
  const auto for_each_copy = [&](const Snapshot& snapshot, const auto& visit) {
    CopySet seen;
    const auto take = [&](const std::vector<Copy>& copies) {
      if (!copies.empty() && seen.insert(copies[0])) visit(copies[0]);
    };
    return !damage_in([&] {
      walk_chunks(reader.getter(), snapshot.root, [&](const Ref& ref) {
        const std::vector<Copy> copies = index.find_decodable(ref.hash);
        take(copies);
        if (!copies.empty() && copies[0].slot.is_delta()) take(index.find_whole(copies[0].slot.base));
      });
    });
  };

  CopySet needed;
  CopySet shared;
  for (const Snapshot& snapshot : snapshots) {
    for_each_copy(snapshot, [&](const Copy& copy) {
      if (!needed.insert(copy)) shared.insert(copy);
    });
  }
  SnapshotCosts costs;
  for (const Snapshot& snapshot : snapshots) {
    SnapshotCost cost;
    const bool followed = for_each_copy(snapshot, [&](const Copy& copy) {
      cost.needed_bytes += copy.slot.stored_size;
      if (!shared.contains(copy)) cost.own_bytes += copy.slot.stored_size;
    });
    if (followed && snapshot.info.readable) costs[snapshot.info.name] = cost;
  }
  return costs;
}

}  // namespace headrace
