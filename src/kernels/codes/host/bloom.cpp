#include <algorithm>
#include <atomic>

#include "base/shares.hpp"
#include "device/host/host.hpp"
#include "kernels/codes/backend.hpp"
#include "kernels/codes/bloom_rule.hpp"

namespace headrace::kernels {
namespace {

using bloom::Block;
using bloom::kHashSize;
using bloom::Probe;

constexpr std::size_t kShare = 16384;
// Each hash costs a miss of every cache, so its block is asked for this many hashes early.
constexpr std::size_t kAhead = 32;

// Calls visit(index, probe, block) for each hash, on the workers.
template <class Visit>
void visit_blocks(device::HostBackend& host, ConstSpan filter, ConstSpan hashes, const Visit& visit) {
  auto* const blocks = reinterpret_cast<Block*>(host.address(filter));
  const std::uint64_t count = filter.size() / sizeof(Block);
  const std::byte* const bytes = host.address(hashes);
  in_shares(host.workers(), hashes.size() / kHashSize, kShare, [=](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) {
      __builtin_prefetch(blocks + Probe::of(bytes + std::min(i + kAhead, end - 1) * kHashSize).block_among(count));
      const Probe probe = Probe::of(bytes + i * kHashSize);
      visit(i, probe, blocks[probe.block_among(count)]);
    }
  });
}

}  // namespace

void clear_filter_on_host(Span filter, const Stream& stream) {
  device::launch(stream, [=](device::HostBackend& host) {
    std::byte* const bytes = host.address(filter);
    in_shares(host.workers(), filter.size(), 2 * kMiB,
              [&](std::size_t first, std::size_t end) { std::fill(bytes + first, bytes + end, std::byte{}); });
  });
}

void insert_on_host(Span filter, ConstSpan hashes, const Stream& stream) {
  device::launch(stream, [=](device::HostBackend& host) {
    visit_blocks(host, filter, hashes, [](std::size_t /*index*/, const Probe& probe, Block& block) {
      for (unsigned pair = 0; pair < Block::kPairs; ++pair) {
        std::atomic_ref(block.pairs[pair]).fetch_or(probe.bits_in(pair), std::memory_order_relaxed);
      }
    });
  });
}

void query_on_host(ConstSpan filter, ConstSpan hashes, Span answers, const Stream& stream) {
  device::launch(stream, [=](device::HostBackend& host) {
    std::byte* const bytes = host.address(answers);
    visit_blocks(host, filter, hashes, [bytes](std::size_t index, const Probe& probe, const Block& block) {
      bytes[index] = static_cast<std::byte>(probe.is_set_in(block));
    });
  });
}

}  // namespace headrace::kernels
