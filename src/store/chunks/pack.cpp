#include "store/chunks/pack.hpp"

#include "base/file.hpp"
#include "base/token.hpp"
#include "kernels/host/blake3.hpp"
#include "store/disk/layout.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

constexpr std::string_view kPackMagic = "HRchunks";

}  // namespace

std::vector<std::uint32_t> stored_checks(std::span<const Slot> slots, const std::byte* pack_bytes) {
  std::vector<ByteView> encoded;
  for (const Slot& slot : slots) {
    if (slot.codec != Codec::raw) encoded.emplace_back(pack_bytes + slot.offset, slot.stored_size);
  }
  const std::vector<Digest> digests = blake3::hash_each(encoded);
  std::vector<std::uint32_t> checks;
  auto digest = digests.begin();
  for (const Slot& slot : slots) checks.push_back(slot.codec == Codec::raw ? 0 : load<std::uint32_t>(&*digest++));
  return checks;
}

Bytes encode_pack_footer(std::string_view id, const PackTable& table) {
  Encoder body;
  body.text(id);
  body.number(table.slots.size());
  for (const Slot& slot : table.slots) {
    body.fixed(slot.hash);
    body.number(slot.size);
    body.number(slot.stored_size);
    body.fixed(slot.codec);
    body.fixed(table.stored_checks[slot.ordinal]);
    if (slot.is_delta()) body.fixed(slot.base);
  }
  return make_footer(kPackMagic, body.bytes());
}

PackTable read_pack_table(const Disk::Input& input, std::string_view id, std::string_view path) {
  const Footer footer = read_footer(input, kPackMagic, path);
  Decoder decoder(footer.body, path);
  decoder.require(decoder.text() == id && footer.offset <= UINT32_MAX);
  PackTable table;
  std::uint64_t offset = 0;
  for (std::uint64_t ordinal = 0, count = decoder.number(kMostChunksInPack); ordinal < count; ++ordinal) {
    Slot& slot = table.slots.emplace_back();
    slot.hash = decoder.fixed<Digest>();
    slot.offset = static_cast<std::uint32_t>(offset);
    slot.size = static_cast<std::uint32_t>(decoder.number(kLargestChunk));
    slot.stored_size = static_cast<std::uint32_t>(decoder.number(kLargestChunk));
    slot.ordinal = static_cast<std::uint16_t>(ordinal);
    slot.codec = decoder.fixed<Codec>();
    table.stored_checks.push_back(decoder.fixed<std::uint32_t>());
    if (slot.is_delta()) slot.base = decoder.fixed<Digest>();
    offset += slot.stored_size;
  }
  decoder.require(decoder.at_end() && offset == footer.offset);
  return table;
}

std::optional<PackName> PackName::parse(std::string_view file) {
  const std::string_view id = file.substr(0, kIdSize);
  if (id.size() != kIdSize || !is_hex(id)) return std::nullopt;
  if (file == id) return PackName{std::string(id), {}};
  const std::string_view token = file.substr(kIdSize + 1);
  if (file[kIdSize] != '.' || token.size() != kTokenSize || !is_hex(token)) return std::nullopt;
  return PackName{std::string(id), std::string(token)};
}

std::string PackName::path() const { return join_path(kPacks, retired() ? id + '.' + retired_by : id); }

}  // namespace headrace::store
