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

  // A chunk or a hole. Empty ones are left out.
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

}  // namespace headrace::store
