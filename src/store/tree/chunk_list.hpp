#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "headrace/hashing.hpp"
#include "store/disk/wire.hpp"

// A list of chunks is stored as a tree whose nodes end where the hashes say, so an edit rewrites one path to the root.
namespace headrace::store {

// Stands for a run of bytes.
struct Ref {
  static constexpr std::uint8_t kHole = 0;
  static constexpr std::uint8_t kChunk = 1;
  static constexpr std::uint8_t kHighest = 32;

  Digest hash;
  std::uint64_t size = 0;
  // Above kChunk, the hash names a node: refs of lower levels whose sizes add up.
  std::uint8_t level = kHole;

  [[nodiscard]] bool is_node() const { return level > kChunk; }

  friend auto operator<=>(const Ref&, const Ref&) = default;
};

void encode(Encoder& encoder, const Ref& ref);
Ref decode_ref(Decoder& decoder);

// How trees reach their chunks.
using PutChunk = std::function<Digest(Bytes)>;
using GetChunk = std::function<Bytes(const Digest&)>;

// Holds one open node for each level, however long the list.
class ListBuilder {
 public:
  explicit ListBuilder(PutChunk put) : put_(std::move(put)) {}

  // A chunk, a hole or a whole list. Empty ones are left out.
  void add(const Ref& ref);
  [[nodiscard]] std::uint64_t size() const { return size_; }
  // After either, the next `add` starts another list.
  Ref finish();
  void discard();

 private:
  void add_at(std::size_t depth, const Ref& ref);
  void close(std::size_t depth);

  PutChunk put_;
  std::vector<std::vector<Ref>> open_;
  std::uint64_t size_ = 0;
};

std::vector<Ref> read_node(const GetChunk& get, const Ref& node);

// Visits chunks and holes in order, and each node before what it holds, which is skipped if `visit` returns false.
template <class Visit>
void walk_list(const GetChunk& get, const Ref& ref, const Visit& visit) {
  if (ref.size == 0 || !visit(ref) || !ref.is_node()) return;
  for (const Ref& child : read_node(get, ref)) walk_list(get, child, visit);
}

// Calls visit(offset, chunk or hole), in order, for those that `wanted(offset, size)` accepts. It is asked of nodes
// too.
template <class Wanted, class Visit>
void walk_list_where(const GetChunk& get, const Ref& ref, const Wanted& wanted, const Visit& visit) {
  std::uint64_t offset = 0;
  walk_list(get, ref, [&](const Ref& each) {
    const bool taken = wanted(offset, each.size);
    if (taken && each.is_node()) return true;
    if (taken) visit(offset, each);
    offset += each.size;
    return false;
  });
}

template <class Visit>
void walk_list_between(const GetChunk& get, const Ref& ref, std::uint64_t begin, std::uint64_t end,
                       const Visit& visit) {
  walk_list_where(
      get, ref, [&](std::uint64_t offset, std::uint64_t size) { return offset < end && offset + size > begin; }, visit);
}

// Fills `into` with the list's bytes from `offset` on, which it must have.
void read_list(const GetChunk& get, const Ref& ref, std::uint64_t offset, std::span<std::byte> into);

}  // namespace headrace::store
