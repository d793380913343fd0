#include "store/tree/entry.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "formats/dtype.hpp"
#include "kernels/host/blake3.hpp"

namespace headrace::store {
namespace {

// Which optional fields follow. Like kinds, bits that a later version adds are refused by this one.
constexpr std::uint64_t kLinked = 1;
constexpr std::uint64_t kStamped = 2;
constexpr std::uint64_t kHasAttributes = 4;

// Of all but arrays. No system call takes a longer path, and a walk holds a name for each level.
constexpr std::size_t kLongestName = 4096;

// The stored numbers are those of the enumerators.
static_assert(static_cast<int>(EntryKind::file) == 0 && static_cast<int>(EntryKind::array) == 8);

bool has_content(EntryKind kind) {
  return kind == EntryKind::file || kind == EntryKind::folder || kind == EntryKind::array;
}
bool has_target(EntryKind kind) { return kind == EntryKind::symlink || kind == EntryKind::unsaved; }
bool is_device(EntryKind kind) { return kind == EntryKind::character_device || kind == EntryKind::block_device; }

void encode(Encoder& encoder, const Entry& entry) {
  const Metadata& metadata = entry.metadata;
  encoder.text(entry.name);
  encoder.number(static_cast<std::uint64_t>(entry.kind));
  encoder.number((entry.linked ? kLinked : 0) | (entry.stamp ? kStamped : 0) |
                 (metadata.attributes.empty() ? 0 : kHasAttributes));
  encoder.number(metadata.mode);
  encoder.number(metadata.uid);
  encoder.number(metadata.gid);
  encoder.time(metadata.modified);
  if (has_content(entry.kind)) encode(encoder, entry.content);
  if (entry.kind == EntryKind::array) encode(encoder, entry.sharding);
  if (has_target(entry.kind)) encoder.text(entry.target);
  if (is_device(entry.kind)) {
    encoder.number(entry.major);
    encoder.number(entry.minor);
  }
  if (entry.linked || entry.stamp) {
    encoder.number(entry.inode.device);
    encoder.number(entry.inode.number);
  }
  if (entry.stamp) encoder.time(*entry.stamp);
  if (metadata.attributes.empty()) return;
  encoder.number(metadata.attributes.size());
  for (const Attribute& attribute : metadata.attributes) {
    encoder.text(attribute.name);
    encoder.text(attribute.value);
  }
}

std::string decode_name(Decoder& decoder) {
  std::string name = decoder.text();
  decoder.require(!name.empty() && name.find('\0') == std::string::npos);
  return name;
}

Entry decode_entry(Decoder& decoder) {
  Entry entry;
  entry.name = decode_name(decoder);
  const std::uint64_t kind = decoder.number();
  const std::uint64_t flags = decoder.number();
  if (kind > static_cast<std::uint64_t>(EntryKind::array) || flags > (kLinked | kStamped | kHasAttributes)) {
    fail(Errc::unsupported, "the entry '{}' was written by a newer Headrace; upgrade to read it", entry.name);
  }
  entry.kind = static_cast<EntryKind>(kind);
  decoder.require(entry.kind == EntryKind::array ||
                  (entry.name != "." && entry.name != ".." && entry.name.find('/') == std::string::npos &&
                   entry.name.size() <= kLongestName));
  Metadata& metadata = entry.metadata;
  metadata.mode = static_cast<std::uint32_t>(decoder.number(07777));
  metadata.uid = decoder.number32();
  metadata.gid = decoder.number32();
  metadata.modified = decoder.time();
  if (has_content(entry.kind)) entry.content = decode_ref(decoder);
  if (entry.kind == EntryKind::array) {
    entry.sharding = decode_sharding(decoder);
    decoder.require(entry.content.size == formats::byte_size(size_of(entry.sharding.type), entry.sharding.shape));
  }
  if (has_target(entry.kind)) entry.target = decode_name(decoder);
  if (is_device(entry.kind)) {
    entry.major = decoder.number32();
    entry.minor = decoder.number32();
  }
  entry.linked = (flags & kLinked) != 0;
  if ((flags & (kLinked | kStamped)) != 0) entry.inode = {decoder.number(), decoder.number()};
  if ((flags & kStamped) != 0) entry.stamp = decoder.time();
  for (std::uint64_t count = (flags & kHasAttributes) != 0 ? decoder.number() : 0; count > 0; --count) {
    metadata.attributes.push_back({decode_name(decoder), decoder.text()});
  }
  return entry;
}

void read_piece(const GetChunk& get, const Ref& piece, std::vector<Entry>& entries) {
  const Bytes bytes = piece.level == Ref::kChunk ? get(piece.hash) : Bytes();
  Decoder decoder(bytes, "a folder");
  decoder.require(bytes.size() == piece.size);
  while (!decoder.at_end()) {
    Entry entry = decode_entry(decoder);
    decoder.require(entries.empty() || entries.back().name < entry.name);
    entries.push_back(std::move(entry));
  }
}

}  // namespace

void FolderBuilder::add(const Entry& entry) {
  encode(piece_, entry);
  const std::size_t size = piece_.bytes().size();
  if (size >= 64 * kKiB || (size >= 2 * kKiB && blake3::hash(bytes_of(entry.name)).bytes[0] % 128 == 0)) close_piece();
}

void FolderBuilder::close_piece() {
  const std::uint64_t size = piece_.bytes().size();
  if (size > 0) pieces_.add({put_(piece_.take()), size, Ref::kChunk});
}

Ref FolderBuilder::finish() {
  close_piece();
  return pieces_.finish();
}

std::vector<Entry> read_folder(const GetChunk& get, const Ref& folder) {
  std::vector<Entry> entries;
  walk_list(get, folder, [&](const Ref& piece) {
    if (!piece.is_node()) read_piece(get, piece, entries);
    return true;
  });
  return entries;
}

Salvage salvage_folder(const GetChunk& get, const Ref& folder) {
  Salvage found;
  // No honest folder has a part twice, and a forged one could have it countless times.
  std::set<Ref> seen;
  for (std::vector<Ref> unvisited(folder.size == 0 ? 0 : 1, folder); !unvisited.empty();) {
    const Ref part = unvisited.back();
    unvisited.pop_back();
    const std::optional<Error> damage = damage_in([&] {
      Decoder({}, "a folder").require(seen.insert(part).second);
      if (!part.is_node()) return read_piece(get, part, found.entries);
      const std::vector<Ref> members = read_node(get, part);
      unvisited.insert(unvisited.end(), members.rbegin(), members.rend());
    });
    if (!found.damage) found.damage = damage;
  }
  return found;
}

const Entry* find_entry(const std::vector<Entry>& entries, std::string_view name) {
  const auto found =
      std::partition_point(entries.begin(), entries.end(), [&](const Entry& entry) { return entry.name < name; });
  return found != entries.end() && found->name == name ? &*found : nullptr;
}

std::size_t descend(std::size_t depth) {
  if (depth >= kDeepest) fail(Errc::unsupported, "folders nest more than {} deep", kDeepest);
  return depth + 1;
}

}  // namespace headrace::store
