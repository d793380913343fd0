#include "store/tree/chunk_list.hpp"

#include <algorithm>
#include <utility>

#include "store/chunks/codec.hpp"

namespace headrace::store {
namespace {

constexpr std::size_t kFewestInNode = 8;
constexpr std::size_t kMostInNode = 512;

bool ends_node(const Ref& ref) { return ref.level != Ref::kHole && ref.hash.bytes[31] % 64 == 0; }

}  // namespace

void encode(Encoder& encoder, const Ref& ref) {
  encoder.number(ref.size);
  if (ref.size == 0) return;
  encoder.number(ref.level);
  if (ref.level != Ref::kHole) encoder.fixed(ref.hash);
}

Ref decode_ref(Decoder& decoder) {
  Ref ref;
  ref.size = decoder.number(INT64_MAX);
  if (ref.size == 0) return ref;
  ref.level = static_cast<std::uint8_t>(decoder.number(Ref::kHighest));
  if (ref.level != Ref::kHole) ref.hash = decoder.fixed<Digest>();
  decoder.require(ref.level != Ref::kChunk || ref.size <= kLargestChunk);
  return ref;
}

void ListBuilder::add(const Ref& ref) {
  if (ref.size == 0) return;
  size_ += ref.size;
  add_at(0, ref);
}

void ListBuilder::add_at(std::size_t depth, const Ref& ref) {
  if (depth == open_.size()) open_.emplace_back();
  open_[depth].push_back(ref);
  if (const std::size_t count = open_[depth].size();
      count == kMostInNode || (count >= kFewestInNode && ends_node(ref))) {
    close(depth);
  }
}

void ListBuilder::close(std::size_t depth) {
  const std::vector<Ref> members = std::exchange(open_[depth], {});
  if (members.size() == 1) return add_at(depth + 1, members[0]);
  Encoder encoder;
  Ref node{{}, 0, Ref::kChunk + 1};
  for (const Ref& member : members) {
    encode(encoder, member);
    node.size += member.size;
    node.level = std::max<std::uint8_t>(node.level, member.level + 1);
  }
  node.hash = put_(encoder.take());
  add_at(depth + 1, node);
}

Ref ListBuilder::finish() {
  if (open_.empty()) return {};
  for (std::size_t depth = 0; depth + 1 < open_.size() || open_[depth].size() > 1; ++depth) {
    if (!open_[depth].empty()) close(depth);
  }
  const Ref root = open_.back().front();
  discard();
  return root;
}

void ListBuilder::discard() {
  open_.clear();
  size_ = 0;
}

std::vector<Ref> read_node(const GetChunk& get, const Ref& node) {
  const Bytes bytes = get(node.hash);
  Decoder decoder(bytes, "a list of chunks");
  std::vector<Ref> members;
  std::uint64_t left = node.size;
  while (!decoder.at_end()) {
    const Ref& member = members.emplace_back(decode_ref(decoder));
    decoder.require(member.level < node.level && member.size > 0 && member.size <= left);
    left -= member.size;
  }
  decoder.require(left == 0);
  return members;
}

void read_list(const GetChunk& get, const Ref& ref, std::uint64_t offset, std::span<std::byte> into) {
  std::fill(into.begin(), into.end(), std::byte{0});
  walk_list_between(get, ref, offset, offset + into.size(), [&](std::uint64_t start, const Ref& chunk) {
    if (chunk.level == Ref::kHole) return;
    const Bytes bytes = get(chunk.hash);
    Decoder(bytes, "a list of chunks").require(bytes.size() == chunk.size);
    const std::uint64_t begin = std::max(start, offset);
    const std::uint64_t end = std::min(start + chunk.size, offset + into.size());
    std::copy_n(&bytes[begin - start], end - begin, &into[begin - offset]);
  });
}

}  // namespace headrace::store
