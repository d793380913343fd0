#include <fmt/format.h>

#include "headrace/chunking.hpp"
#include "kernels/host/blake3.hpp"
#include "kernels/xet.hpp"

namespace headrace {
namespace {

bool is_closed(const std::vector<Chunk>& group) {
  return group.size() == 9 || (group.size() >= 3 && group.back().hash.bytes[24] % 4 == 0);
}

// Replaces the group of `level` with a parent in the level above.
void close_group(std::vector<std::vector<Chunk>>& levels, std::size_t level) {
  Chunk parent;
  fmt::basic_memory_buffer<char, 1024> lines;
  for (const Chunk& member : levels[level]) {
    lines.append(to_xet_hex(member.hash));
    fmt::format_to(fmt::appender(lines), " : {}\n", member.size);
    parent.size += member.size;
  }
  parent.hash = blake3::hash(bytes_of({lines.data(), lines.size()}), xet::kNodeKey);
  levels[level].clear();
  if (level + 1 == levels.size()) levels.emplace_back();
  levels[level + 1].push_back(parent);
}

}  // namespace

void XetHasher::add(const Chunk& chunk) {
  if (levels_.empty()) levels_.emplace_back();
  levels_[0].push_back(chunk);
  for (std::size_t level = 0; is_closed(levels_[level]); ++level) close_group(levels_, level);
}

Digest XetHasher::finish() {
  if (levels_.empty()) return {};
  for (std::size_t level = 0; level + 1 < levels_.size() || levels_[level].size() > 1; ++level) {
    if (!levels_[level].empty()) close_group(levels_, level);
  }
  const Digest root = levels_.back().front().hash;
  levels_.clear();
  return blake3::hash(std::as_bytes(std::span(root.bytes)), xet::kFileKey);
}

}  // namespace headrace
