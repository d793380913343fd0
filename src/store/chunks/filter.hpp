#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/sizes.hpp"
#include "headrace/hashing.hpp"
#include "kernels/codes/bloom_rule.hpp"

namespace headrace::store {

// The bits of a BloomFilter in host memory, for one hash at a time on the calling thread.
class Filter {
 public:
  static constexpr std::size_t kBlockSize = sizeof(bloom::Block);

  // Sixteen bits for each hash let about one absent hash in 760 through.
  static std::uint64_t blocks_for(std::uint64_t hashes) { return divide_up(std::max<std::uint64_t>(hashes, 1), 16); }

  explicit Filter(std::uint64_t blocks) : blocks_(blocks) {}

  void insert(const Digest& hash) {
    const auto probe = bloom::Probe::of(&hash);
    probe.set_in(blocks_[probe.block_among(blocks_.size())]);
  }

  [[nodiscard]] bool may_hold(const Digest& hash) const {
    const auto probe = bloom::Probe::of(&hash);
    return probe.is_set_in(blocks_[probe.block_among(blocks_.size())]);
  }

  void prefetch(const Digest& hash) const {
    __builtin_prefetch(&blocks_[bloom::Probe::of(&hash).block_among(blocks_.size())]);
  }

  std::span<std::byte> bytes() { return std::as_writable_bytes(std::span(blocks_)); }

 private:
  std::vector<bloom::Block> blocks_;
};

}  // namespace headrace::store
