#include "kernels/reference/reference.hpp"

#include <algorithm>
#include <bit>
#include <string>

#include "kernels/blake3_core.hpp"
#include "kernels/xet.hpp"

namespace headrace::reference {
namespace {

using blake3::Block;
using blake3::Words;

Words compress(const Words& chain, Block block, std::uint64_t counter, std::size_t size, std::uint32_t flags) {
  Block v{};
  std::copy_n(chain.begin(), 8, v.begin());
  std::copy_n(blake3::iv().begin(), 4, v.begin() + 8);
  v[12] = static_cast<std::uint32_t>(counter);
  v[13] = static_cast<std::uint32_t>(counter >> 32);
  v[14] = static_cast<std::uint32_t>(size);
  v[15] = flags;
  for (int round = 0; round < 7; ++round) {
    std::size_t next = 0;
    const auto mix = [&](int a, int b, int c, int d) {
      for (const auto& [first, second] : {std::pair(16, 12), std::pair(8, 7)}) {
        v[a] += v[b] + block[next++];
        v[d] = std::rotr(v[d] ^ v[a], first);
        v[c] += v[d];
        v[b] = std::rotr(v[b] ^ v[c], second);
      }
    };
    for (int i = 0; i < 4; ++i) mix(i, 4 + i, 8 + i, 12 + i);
    for (int i = 0; i < 4; ++i) mix(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    const Block& m = block;
    block = {m[2], m[6], m[3], m[10], m[7], m[0], m[4], m[13], m[1], m[11], m[12], m[5], m[9], m[14], m[15], m[8]};
  }
  Words result{};
  for (std::size_t i = 0; i < 8; ++i) result[i] = v[i] ^ v[i + 8];
  return result;
}

// `root` is the flag or 0.
Words node(ByteView bytes, std::uint64_t first_leaf, const blake3::Mode& mode, std::uint32_t root) {
  if (bytes.size() > blake3::kLeaf) {
    const std::size_t left = std::bit_floor(bytes.size() - 1);
    const std::array<Words, 2> children = {node(bytes.first(left), first_leaf, mode, 0),
                                           node(bytes.subspan(left), first_leaf + left / blake3::kLeaf, mode, 0)};
    return compress(mode.key, std::bit_cast<Block>(children), 0, 64, mode.flags | blake3::kParent | root);
  }
  Words chain = mode.key;
  for (std::size_t offset = 0; offset == 0 || offset < bytes.size(); offset += 64) {
    const std::size_t size = std::min<std::size_t>(64, bytes.size() - offset);
    std::array<std::byte, 64> block{};
    std::copy_n(bytes.data() + offset, size, block.begin());
    std::uint32_t flags = mode.flags;
    if (offset == 0) flags |= blake3::kLeafStart;
    if (offset + size == bytes.size()) flags |= blake3::kLeafEnd | root;
    chain = compress(chain, std::bit_cast<Block>(block), first_leaf, size, flags);
  }
  return chain;
}

std::size_t first_gear_chunk(ByteView input) {
  std::uint64_t hash = 0;
  for (std::size_t size = 1; size < input.size(); ++size) {
    hash = 2 * hash + xet::kGear[std::to_integer<std::size_t>(input[size - 1])];
    if ((size >= xet::kMinChunk && hash >> 48 == 0) || size == xet::kMaxChunk) return size;
  }
  return input.size();
}

// The chunk that starts at `offset`.
std::size_t window_chunk(ByteView input, std::size_t offset, const WindowOptions& window) {
  const std::size_t most = std::min<std::size_t>(input.size() - offset, xet::kMaxChunk);
  for (std::size_t size = xet::kMinChunk; size < most; ++size) {
    const std::size_t start = offset + size - window.size;
    if (start % window.step != 0) continue;
    const auto leading = load<std::uint32_t>(digest(window.hash, input.subspan(start, window.size)).bytes.data());
    if (leading % (std::uint64_t{1} << window.bits) == 0) return size;
  }
  return most;
}

}  // namespace

Digest blake3(ByteView message, const std::optional<Blake3Key>& key) {
  const blake3::Mode mode = key ? blake3::Mode{std::bit_cast<Words>(*key), blake3::kKeyed} : blake3::Mode{};
  return std::bit_cast<Digest>(node(message, 0, mode, blake3::kRoot));
}

std::vector<Chunk> chunks(ByteView input, const ChunkerOptions& options) {
  std::vector<Chunk> result;
  for (std::size_t offset = 0; offset < input.size(); offset += result.back().size) {
    const ByteView rest = input.subspan(offset);
    const std::size_t size = options.kind == ChunkerKind::gear     ? first_gear_chunk(rest)
                             : options.kind == ChunkerKind::window ? window_chunk(input, offset, options.window)
                                                                   : std::min<std::size_t>(options.size, rest.size());
    result.push_back({offset, size, blake3(rest.first(size), xet::kChunkKey)});
  }
  return result;
}

Digest xet_file_hash(std::vector<Chunk> chunks) {
  if (chunks.empty()) return {};
  while (chunks.size() > 1) {
    std::vector<Chunk> parents;
    for (std::size_t next = 0; next < chunks.size();) {
      std::string lines;
      std::uint64_t size = 0;
      for (int members = 1; members <= 9 && next < chunks.size(); ++members) {
        const Chunk& member = chunks[next++];
        lines += to_xet_hex(member.hash) + " : " + std::to_string(member.size) + "\n";
        size += member.size;
        if (members >= 3 && member.hash.bytes[24] % 4 == 0) break;
      }
      parents.push_back({0, size, blake3(bytes_of(lines), xet::kNodeKey)});
    }
    chunks = parents;
  }
  return blake3(std::as_bytes(std::span(chunks[0].hash.bytes)), xet::kFileKey);
}

}  // namespace headrace::reference
