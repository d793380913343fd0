#include "store/typed/lanes.hpp"

#include <algorithm>

#include "base/sizes.hpp"
#include "kernels/xet.hpp"

namespace headrace::store {
namespace {

constexpr std::uint64_t kSmallestBatch = 256 * kKiB;
// A batch of smaller chunks than this is not filled.
constexpr std::uint64_t kSmallChunk = 16 * kKiB;

std::uint64_t buffers_in_lane(const Device& device) { return device.backend().shares_host_memory() ? 5 : 4; }

}  // namespace

Lane::Lane(const Device& device, std::uint64_t capacity, std::size_t most_chunks)
    : stream_(device),
      capacity_(capacity),
      memory_(device, buffers_in_lane(device) * capacity),
      staging_(device.backend().shares_host_memory() ? device::Pinned<std::byte>()
                                                     : device::Pinned<std::byte>(device, capacity)),
      coder_(kernels::PlaneCoder::make(stream_, most_chunks)),
      hashes_(stream_, xet::kChunkKey, [this](const Digest& digest) { digests_.push_back(digest); }) {
  if (device.backend().kind() != device::Kind::cuda) return;
  // The two hashers grow now to the most that a batch can need. Later that would stall the program's own use of the
  // GPU.
  std::fill_n(staging_.data(), kSmallChunk + 1, std::byte{0});
  upload(chunks(), 0, kSmallChunk + 1);
  const std::vector<ConstSpan> most(most_chunks, chunks().subspan(0, kSmallChunk + 1));
  hash(most);
  hash(most);
  link_bytes_ = 0;
}

Span Lane::staging_for(Span memory) const {
  return staging_.size() == 0 ? Span(memory.data(), memory.size(), Memory::host) : staging_.span();
}

void Lane::upload(Span memory, std::uint64_t offset, std::uint64_t size) {
  if (staging_.size() != 0) copy(memory.subspan(offset, size), staging_.span().subspan(offset, size));
}

void Lane::download(Span memory, std::uint64_t offset, std::uint64_t size) {
  if (staging_.size() != 0) copy(staging_.span().subspan(offset, size), memory.subspan(offset, size));
}

void Lane::copy(Span to, ConstSpan from) {
  stream_.copy(to, from);
  link_bytes_ += from.size();
}

std::span<const Digest> Lane::hash(std::span<const ConstSpan> chunks) {
  digests_.clear();
  for (const ConstSpan& chunk : chunks) hashes_.add(chunk, true);
  hashes_.drain();
  // What a failed call left in the queue has come out first.
  if (digests_.size() != chunks.size()) return hash(chunks);
  return digests_;
}

// Host threads work fastest on what is still in the cache. A GPU needs more at once to hide its launches, and many
// workers need more lanes to feed them.
Lanes::Plan Lanes::plan_for(const Device& device, std::uint64_t expected_bytes) {
  device::Backend& backend = device.backend();
  Plan plan = backend.kind() == device::Kind::cuda
                  ? Plan{backend.workers().size() < 12 ? 4U : 6U, 32 * kMiB}
                  : Plan{3, std::bit_floor(std::min(backend.workers().size(), 16U)) * kMiB};
  while (plan.capacity > kSmallestBatch && plan.count * plan.capacity / 2 >= expected_bytes) plan.capacity /= 2;
  const std::uint64_t room = std::min(backend.spare_memory() / 4 / buffers_in_lane(device), backend.pinned_limit() / 2);
  while (plan.count * plan.capacity > room && plan.capacity > kSmallestBatch) {
    plan.count > 1 && plan.capacity <= 4 * kMiB ? --plan.count : plan.capacity /= 2;
  }
  return plan;
}

Lanes::Lanes(const Device& device, std::uint64_t expected_bytes)
    : device_(device),
      plan_(plan_for(device, expected_bytes)),
      lanes_(plan_.count, [this] { return std::make_unique<Lane>(device_, plan_.capacity, most_chunks()); }),
      threads_(plan_.count) {
  std::vector<std::shared_ptr<Lane>> all(plan_.count);
  for (std::shared_ptr<Lane>& lane : all) lane = lanes_.take();
}

std::size_t Lanes::most_chunks() const { return plan_.capacity / kSmallChunk; }

std::uint64_t Lanes::run(std::size_t batches, const std::function<void(std::size_t, Lane&)>& body) {
  std::atomic<std::uint64_t> link_bytes = 0;
  threads_.parallel_for(batches, [&](std::size_t batch) {
    const std::shared_ptr<Lane> lane = lanes_.take();
    const device::SettleOnFailure settle(lane->stream());
    lane->take_link_bytes();
    body(batch, *lane);
    link_bytes += lane->take_link_bytes();
  });
  return link_bytes;
}

}  // namespace headrace::store
