#include "kernels/host/blake3.hpp"

#include <algorithm>

#include "kernels/blake3_tree.hpp"
#include "kernels/host/simd.hpp"

namespace headrace::blake3 {
namespace {

using kernels::simd::Node;

struct Level {
  Words* values;
  std::uint32_t count;
  bool root;
};

std::vector<Level> hash_leaves(std::span<const Subtree> subtrees, const Mode& mode, std::span<Words> values) {
  std::vector<Level> levels;
  std::vector<Node> nodes;
  std::vector<Node> short_nodes;
  levels.reserve(subtrees.size());
  nodes.reserve(values.size());
  Words* value = values.data();
  for (const Subtree& subtree : subtrees) {
    levels.push_back({value, subtree.leaves(), subtree.root()});
    const std::uint16_t last_flags = subtree.root() && subtree.leaves() == 1 ? kLeafEnd | kRoot : kLeafEnd;
    for (std::uint32_t leaf = 0; leaf < subtree.leaves(); ++leaf) {
      const std::uint32_t offset = leaf * kLeaf;
      const std::uint32_t size = std::min(kLeaf, subtree.size - offset);
      (size == kLeaf ? nodes : short_nodes)
          .push_back({subtree.data + offset, value++, subtree.counter + leaf, size, kLeafStart, last_flags});
    }
  }
  std::sort(short_nodes.begin(), short_nodes.end(), [](const Node& a, const Node& b) { return a.size > b.size; });
  nodes.insert(nodes.end(), short_nodes.begin(), short_nodes.end());
  kernels::simd::hash_nodes(nodes, mode);
  return levels;
}

// Halves every level in place. False when each is down to one value.
bool hash_parents(std::span<Level> levels, const Mode& mode, std::vector<Node>& nodes) {
  nodes.clear();
  for (const Level& level : levels) {
    const std::uint16_t flags = level.root && level.count == 2 ? kParent | kRoot : kParent;
    for (std::size_t pair = 0; pair < level.count / 2; ++pair) {
      nodes.push_back(
          {reinterpret_cast<const std::byte*>(level.values + 2 * pair), level.values + pair, 0, kBlock, 0, flags});
    }
  }
  kernels::simd::hash_nodes(nodes, mode);
  for (Level& level : levels) {
    if (level.count % 2 == 1) level.values[level.count / 2] = level.values[level.count - 1];
    level.count -= level.count / 2;
  }
  return !nodes.empty();
}

}  // namespace

void hash_subtrees(std::span<const Subtree> subtrees, const Mode& mode, Words* values) {
  std::size_t leaves = 0;
  for (const Subtree& subtree : subtrees) leaves += subtree.leaves();
  std::vector<Words> scratch(leaves);
  std::vector<Level> levels = hash_leaves(subtrees, mode, scratch);
  std::vector<Node> nodes;
  nodes.reserve(leaves / 2);
  while (hash_parents(levels, mode, nodes)) {
  }
  for (const Level& level : levels) *values++ = level.values[0];
}

std::vector<Digest> hash_each(std::span<const ByteView> messages, const std::optional<Blake3Key>& key) {
  std::vector<Subtree> subtrees;
  for (const ByteView message : messages) {
    std::size_t offset = 0;
    do {
      const auto size = static_cast<std::uint32_t>(std::min<std::size_t>(message.size() - offset, kSubtree));
      subtrees.push_back({message.data() + offset, offset / kLeaf, size, 0, offset + size == message.size()});
      offset += size;
    } while (offset < message.size());
  }
  const Mode mode = mode_for(key);
  std::vector<Words> values(subtrees.size());
  hash_subtrees(subtrees, mode, values.data());

  std::vector<Digest> digests;
  Joiner joiner(mode);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (const std::optional<Digest> digest = joiner.add(values[i], subtrees[i].last)) digests.push_back(*digest);
  }
  return digests;
}

Digest hash(ByteView message, const std::optional<Blake3Key>& key) {
  if (message.size() > kLeaf) return hash_each({&message, 1}, key).front();
  // One leaf would fill one lane.
  const Mode mode = mode_for(key);
  Words chain = mode.key;
  for (std::uint32_t flags = kLeafStart; (flags & kRoot) == 0;) {
    const auto size = static_cast<std::uint32_t>(std::min<std::size_t>(message.size(), kBlock));
    Block block{};
    std::copy_n(message.data(), size, reinterpret_cast<std::byte*>(block.data()));
    message = message.subspan(size);
    if (message.empty()) flags |= kLeafEnd | kRoot;
    chain = compress(chain, block, 0, size, mode.flags | flags);
    flags &= ~kLeafStart;
  }
  return std::bit_cast<Digest>(chain);
}

}  // namespace headrace::blake3
