// Folders, lists and shardings. Chunks are served by the first byte of their hash, so that any can be forged.

#include "fuzz/harness.hpp"
#include "store/tree/browse.hpp"

namespace headrace::fuzz {
namespace {

using namespace store;

struct Chunks {
  std::vector<Bytes> all;
  const PutChunk put = [this](Bytes chunk) {
    Digest hash{};
    hash.bytes[0] = static_cast<std::uint8_t>(all.size());
    all.push_back(std::move(chunk));
    return hash;
  };
  const GetChunk get = [this](const Digest& hash) {
    if (hash.bytes[0] >= all.size()) throw Error(Errc::damaged, "no such chunk");
    return all[hash.bytes[0]];
  };

  Ref chunk(ByteView bytes) const { return {put({bytes.begin(), bytes.end()}), bytes.size(), Ref::kChunk}; }
  Ref folder(const std::vector<Entry>& entries) const {
    FolderBuilder builder(put);
    for (const Entry& entry : entries) builder.add(entry);
    return builder.finish();
  }
};

Sharding halves() { return {DType::float32, {4, 3}, {{{0, 0}, {2, 3}}, {{2, 0}, {2, 3}}}}; }

// The input is one piece of a folder.
bool parse_folder(ByteView input) {
  Chunks chunks;
  const std::vector<Entry> entries = read_folder(chunks.get, chunks.chunk(input));
  for (const Entry& entry : entries) {
    const std::string& name = entry.name;
    check(find_entry(entries, name) == &entry, "names ascend");
    check(entry.kind == EntryKind::array || (!name.empty() && name != "." && name != ".." &&
                                             name.find_first_of(std::string_view("/\0", 2)) == std::string::npos),
          "no name leads out of its folder");
  }
  check(read_folder(chunks.get, chunks.folder(entries)) == entries, "a folder re-encodes");
  return true;
}

Seeds folder_seeds() {
  Chunks chunks;
  chunks.folder({{.name = "array/0", .kind = EntryKind::array, .content = {{}, 48, Ref::kChunk}, .sharding = halves()},
                 {.name = "device", .kind = EntryKind::block_device, .major = 8, .minor = 1}});
  chunks.folder({{.name = "file",
                  .metadata = {0644, 1000, 100, {1'700'000'000, 5}, {{"user.a", "b"}}},
                  .content = {{}, 1 << 30, 3},
                  .inode = {1, 2},
                  .linked = true,
                  .stamp = Timestamp{-1, 0}},
                 {.name = "folder", .kind = EntryKind::folder},
                 {.name = "link", .kind = EntryKind::symlink, .target = "../file"}});
  return chunks.all;
}

bool covers_once(const Sharding& sharding) {
  std::uint64_t left = store::Box{{}, sharding.shape}.volume();
  for (auto shard = sharding.shards.begin(); shard != sharding.shards.end(); ++shard) {
    const auto overlaps = [&](const store::Box& other) { return shard->overlap(other).has_value(); };
    if (std::any_of(sharding.shards.begin(), shard, overlaps)) return false;
    left -= shard->volume();
  }
  return left == 0;
}

bool parse_sharding(ByteView input) {
  Decoder decoder(input, "a sharding");
  const Sharding sharding = decode_sharding(decoder);
  const bool sound = !sharding.fault();
  check(sound == covers_once(sharding), "a sharding is sound just if it covers its array once");
  return sound;
}

Seeds sharding_seeds() {
  // Rows beside columns, which no sweep along one dimension tells apart cheaply.
  Sharding strips{DType::uint8, {80, 160}, {}};
  for (std::uint64_t i = 0; i < 80; ++i)
    strips.shards.insert(strips.shards.end(), {{{i, 0}, {1, 80}}, {{0, 80 + i}, {80, 1}}});
  Seeds seeds;
  for (const Sharding& sharding :
       {halves(), strips, Sharding{DType::int64, {}, {store::Box{}}}, Sharding{DType::int8, {0, 5}}}) {
    Encoder encoder;
    encode(encoder, sharding);
    seeds.push_back(encoder.take());
  }
  return seeds;
}

// The input is parts: the refs of two root folders, and then the chunks.
bool parse_tree(ByteView input) {
  Choices choices(input);
  Decoder roots(choices.part(), "the roots");
  const Ref root = decode_ref(roots);
  const Ref other = decode_ref(roots);
  Chunks chunks;
  while (!choices.rest().empty()) chunks.chunk(choices.part());

  // However much is shared, this must end by itself. The others give each path, of which there may be billions.
  walk_chunks(chunks.get, root, [](const Ref& ref) { check(ref.level != Ref::kHole, "a hole is no chunk"); });
  const auto count_path = [left = 300]() mutable {
    if (--left == 0) throw Error(Errc::cancelled, "enough paths");
  };
  auto walked = count_path;
  walk_tree(chunks.get, root, [&](const std::string& /*path*/, const Entry& entry) {
    walked();
    Bytes end(std::min<std::uint64_t>(entry.content.size, 64));
    damage_in([&] { read_list(chunks.get, entry.content, entry.content.size - end.size(), end); });
  });
  auto changed = count_path;
  diff_trees(chunks.get, root, other, [&](const Change& /*change*/) { changed(); });
  return true;
}

Seeds tree_seeds() {
  Chunks chunks;
  const Ref data = chunks.chunk(bytes_of("data"));
  ListBuilder list(chunks.put);
  for (const Ref& ref : {data, Ref{{}, 9}, data}) list.add(ref);
  const Ref lower = list.finish();
  for (const Ref& ref : {lower, lower}) list.add(ref);
  const Ref inner = chunks.folder({{.name = "file", .content = list.finish()}});
  const Ref outer = chunks.folder({{.name = "a", .kind = EntryKind::folder, .content = inner},
                                   {.name = "b", .kind = EntryKind::folder, .content = inner}});
  for (const Ref& piece : {outer, inner}) list.add(piece);
  Encoder roots;
  encode(roots, list.finish());
  encode(roots, inner);
  Bytes input;
  append_part(input, roots.bytes());
  for (const Bytes& chunk : chunks.all) append_part(input, chunk);
  return {input};
}

}  // namespace

Targets tree_targets() {
  return {{"folder", parse_folder, folder_seeds, {Errc::damaged, Errc::unsupported}},
          {"sharding", parse_sharding, sharding_seeds, {Errc::damaged, Errc::unsupported}},
          {"tree", parse_tree, tree_seeds, {Errc::damaged, Errc::unsupported, Errc::cancelled}}};
}

}  // namespace headrace::fuzz
