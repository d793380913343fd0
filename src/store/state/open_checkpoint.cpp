#include "store/state/open_checkpoint.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "formats/dtype.hpp"
#include "store/disk/config.hpp"
#include "store/state/layout.hpp"
#include "store/typed/typed_reader.hpp"

namespace headrace {
namespace store {
namespace {

std::optional<std::string> mismatch(const ConstArray& array, const Entry* entry, const Device& device) {
  using formats::format_shape;
  if (entry == nullptr || entry->kind != EntryKind::array) return "the snapshot has no such array";
  if (std::optional<std::string> fault = fault_in(array, device)) return fault;
  const Sharding& stored = entry->sharding;
  const Shape& whole = !array.whole_shape.empty() ? array.whole_shape
                       : array.offset.empty()     ? array.shape
                                                  : stored.shape;
  if (array.type != stored.type || whole != stored.shape) {
    return fmt::format("it is {} {} in the snapshot, not {} {}", to_string(stored.type), format_shape(stored.shape),
                       to_string(array.type), format_shape(whole));
  }
  if (const Box box = box_of(array); !box.lies_within(stored.shape)) {
    return fmt::format("a box of {} at {} does not lie within {}", format_shape(box.shape), format_shape(box.offset),
                       format_shape(stored.shape));
  }
  if (may_overlap_itself(array)) return "its strides lay elements over each other";
  return std::nullopt;
}

}  // namespace

OpenCheckpoint::OpenCheckpoint(std::shared_ptr<Disk> on_disk, Snapshot opened)
    : disk(std::move(on_disk)), snapshot(std::move(opened)), index(*disk), reader(index) {
  reading(*disk, snapshot, [&] {
    entries = read_folder(reader.getter(), snapshot.root);
    for (const Entry& entry : entries) {
      const bool sound = entry.name == kValuesName ? entry.kind == EntryKind::file
                                                   : entry.kind == EntryKind::array && !entry.sharding.fault();
      Decoder({}, "the list of arrays").require(sound);
      if (entry.kind == EntryKind::array) arrays.push_back({entry.name, entry.sharding.type, entry.sharding.shape});
    }
  });
}

std::string OpenCheckpoint::read_values() {
  const Entry* entry = find_entry(entries, kValuesName);
  std::string text;
  if (entry == nullptr) return text;
  // Asking takes a while, and real values are seldom large.
  if (entry->content.size > kLargestChunk && entry->content.size > spare_host_memory() / 2) {
    fail(Errc::out_of_memory, "the values of '{}' take {} bytes, which is more than this machine can spare",
         snapshot.info.name, entry->content.size);
  }
  // It grows only by what is really there, whatever size the entry claims.
  walk_list_between(reader.getter(), entry->content, 0, UINT64_MAX, [&](std::uint64_t /*offset*/, const Ref& chunk) {
    Decoder({}, "the values").require(chunk.level == Ref::kChunk);
    const Bytes bytes = reader.read(chunk.hash);
    Decoder({}, "the values").require(bytes.size() == chunk.size);
    text.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  return text;
}

void OpenCheckpoint::require_loadable(const std::vector<Array>& into, const Device& device) const {
  std::vector<std::string> mismatches;
  for (const Array& array : into) {
    if (const auto found = mismatch(array, find_entry(entries, array.name), device)) {
      mismatches.push_back(fmt::format("'{}': {}", array.name, *found));
    }
  }
  if (mismatches.empty()) return;
  fail(Errc::invalid_argument, "nothing was loaded from '{}': {}", snapshot.info.name, fmt::join(mismatches, "; "));
}

std::vector<std::string> OpenCheckpoint::load(const std::vector<Array>& into, Lanes& lanes, ProgressMeter& meter) {
  std::vector<TypedRead> reads;
  std::vector<const ConstArray*> readers;
  const std::vector<ConstArray> described(into.begin(), into.end());
  for (const ConstArray& array : described) {
    const Entry& entry = *find_entry(entries, array.name);
    const Box box = box_of(array);
    std::uint64_t offset = 0;
    for (const Box& shard : entry.sharding.shards) {
      const std::uint64_t size = shard.volume() * size_of(array.type);
      if (const std::optional<Box> part = shard.overlap(box)) {
        reads.push_back({entry.content, offset, size, view_of(array, shard, *part)});
        readers.push_back(&array);
      }
      offset += size;
    }
  }
  std::vector<std::string> damaged;
  for (const std::size_t read : read_typed(reads, lanes, reader, meter)) {
    if (damaged.empty() || damaged.back() != readers[read]->name) damaged.push_back(readers[read]->name);
  }
  return damaged;
}

}  // namespace store

Checkpoint::Checkpoint(const Store& store, std::string_view name) {
  using namespace store;
  require_store(*store.disk_);
  Snapshot snapshot = open_snapshot(*store.disk_, name);
  if (snapshot.info.kind != SnapshotKind::state) {
    fail(Errc::invalid_argument, "snapshot '{}' holds files, not arrays; restore it instead", snapshot.info.name);
  }
  open_ = std::make_shared<OpenCheckpoint>(store.disk_, std::move(snapshot));
  open_->values = reading(*open_->disk, open_->snapshot, [&] { return open_->read_values(); });
}

const SnapshotInfo& Checkpoint::info() const { return open_->snapshot.info; }

const std::vector<ArrayInfo>& Checkpoint::arrays() const { return open_->arrays; }

const std::string& Checkpoint::values() const { return open_->values; }

}  // namespace headrace
