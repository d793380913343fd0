#include "store/state/shards.hpp"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "formats/dtype.hpp"
#include "store/state/layout.hpp"

namespace headrace::store {
namespace {

// The shard that started at the same place, and whose rows were as long.
Counterpart find_counterpart(const SavedShard& shard, const std::vector<Entry>& parent) {
  const Entry* entry = find_entry(parent, shard.name);
  if (entry == nullptr || entry->kind != EntryKind::array || entry->sharding.type != shard.type) return {};
  const Box& box = shard.box;
  std::uint64_t offset = 0;
  for (const Box& earlier : entry->sharding.shards) {
    const std::uint64_t size = earlier.volume() * size_of(shard.type);
    if (earlier.offset == box.offset &&
        (box.shape.empty() || std::equal(box.shape.begin() + 1, box.shape.end(), earlier.shape.begin() + 1))) {
      return {entry->content, offset, size};
    }
    offset += size;
  }
  return {};
}

struct Gathered {
  Sharding sharding;
  std::map<Box, Ref> contents;
};

std::map<std::string, Gathered> gather(const std::vector<SavedShard>& shards) {
  std::map<std::string, Gathered> arrays;
  for (const SavedShard& shard : shards) {
    Gathered& array = arrays.try_emplace(shard.name, Gathered{{shard.type, shard.whole_shape, {}}, {}}).first->second;
    if (array.sharding.type != shard.type || array.sharding.shape != shard.whole_shape) {
      fail(Errc::invalid_argument, "cannot save '{}': it is given both as {} {} and as {} {}", shard.name,
           to_string(array.sharding.type), formats::format_shape(array.sharding.shape), to_string(shard.type),
           formats::format_shape(shard.whole_shape));
    }
    if (shard.box.volume() > 0 && array.contents.emplace(shard.box, shard.content).first->second != shard.content) {
      fail(Errc::invalid_argument,
           "cannot save '{}': it is given more than once, with different values; give each its own name", shard.name);
    }
  }
  for (auto& [name, array] : arrays) {
    for (const auto& [box, content] : array.contents) array.sharding.shards.push_back(box);
    if (const std::optional<std::string> fault = array.sharding.fault()) {
      fail(Errc::invalid_argument, "cannot save '{}': {}", name, *fault);
    }
  }
  return arrays;
}

Entry store_values(std::string_view values, const PutChunk& put) {
  ListBuilder list(put);
  for (ByteView rest = bytes_of(values); !rest.empty();) {
    const ByteView chunk = rest.first(std::min<std::size_t>(rest.size(), kTypedChunk));
    list.add({put({chunk.begin(), chunk.end()}), chunk.size(), Ref::kChunk});
    rest = rest.subspan(chunk.size());
  }
  return {.name = std::string(kValuesName), .content = list.finish()};
}

}  // namespace

std::vector<SavedShard> describe_shards(const std::vector<ConstArray>& arrays) {
  std::vector<SavedShard> shards;
  shards.reserve(arrays.size());
  for (const ConstArray& array : arrays) {
    shards.push_back(
        {array.name, array.type, array.whole_shape.empty() ? array.shape : array.whole_shape, box_of(array), {}});
  }
  return shards;
}

TypedCounts store_shards(const Sources& sources, const Ref& parent, const TypedWriter& typed,
                         std::vector<SavedShard>& shards, const std::function<void()>& views_read) {
  std::vector<Entry> earlier;
  // A damaged parent only costs deltas.
  damage_in([&] { earlier = read_folder(typed.reader.getter(), parent); });
  std::vector<TypedRun> runs(sources.runs());
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const std::optional<std::size_t> run = sources.run_of(i);
    if (!run || runs[*run].size != 0) continue;
    runs[*run] = {packed_size(sources.arrays()[i]), formats::number_width(shards[i].type),
                  find_counterpart(shards[i], earlier)};
    total += runs[*run].size;
  }
  typed.meter.begin("saving", total);
  sources.ready().wait();
  const TypedCounts counts = typed.write(runs, sources.stretches(), views_read);

  const TraceScope trace("list chunks");
  std::vector<Ref> contents(runs.size());
  std::vector<std::vector<std::pair<Digest, Bytes>>> nodes(runs.size());
  typed.lanes.device().backend().workers().parallel_for(runs.size(), [&](std::size_t run) {
    ListBuilder list([&](Bytes node) {
      const Digest hash = ChunkWriter::hash_of(node);
      nodes[run].emplace_back(hash, std::move(node));
      return hash;
    });
    runs[run].add_to(list);
    contents[run] = list.finish();
  });
  for (auto& of_run : nodes) {
    for (auto& [hash, node] : of_run) typed.writer.put_hashed(hash, std::move(node));
  }
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (const std::optional<std::size_t> run = sources.run_of(i)) shards[i].content = contents[*run];
  }
  return counts;
}

void require_whole_state(const std::vector<SavedShard>& shards, std::string_view values) {
  gather(shards);
  if (!values.empty() && !nlohmann::json::accept(values)) {
    fail(Errc::invalid_argument, "cannot save the values: they are not one JSON document");
  }
}

Ref store_state(const std::vector<SavedShard>& shards, std::string_view values, const PutChunk& put,
                SnapshotInfo& info) {
  std::vector<Entry> entries;
  if (!values.empty()) entries.push_back(store_values(values, put));
  ListBuilder list(put);
  for (auto& [name, array] : gather(shards)) {
    for (const auto& [box, content] : array.contents) list.add(content);
    entries.push_back(
        {.name = name, .kind = EntryKind::array, .content = list.finish(), .sharding = std::move(array.sharding)});
    ++info.arrays;
    info.bytes += entries.back().content.size;
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.name < b.name; });
  FolderBuilder root(put);
  for (const Entry& entry : entries) root.add(entry);
  info.kind = SnapshotKind::state;
  return root.finish();
}

}  // namespace headrace::store
