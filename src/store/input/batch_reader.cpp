#include "store/input/batch_reader.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "base/sizes.hpp"
#include "base/trace.hpp"
#include "device/scratch.hpp"
#include "kernels/blake3_core.hpp"

namespace headrace::store {
namespace {

constexpr std::size_t kBuffers = 4;

std::uint64_t batch_capacity(const Device& device, std::uint64_t expected_bytes) {
  device::Backend& backend = device.backend();
  const std::uint64_t all = most_batched_bytes(backend.kind() != device::Kind::host, backend.workers().size());
  return std::min(all / kBuffers, round_up(expected_bytes + 1, kMiB));
}

}  // namespace

// Host threads work fastest on what is still in the cache. A GPU needs more at once to hide its launches.
std::uint64_t most_batched_bytes(bool gpu, unsigned threads) {
  return kBuffers * (gpu ? 64 * kMiB : 4 * kMiB * std::min(threads, 8U));
}

std::size_t files_in_batch() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / (4 * kBuffers), 1, 1024);
}

BatchReader::BatchReader(const Device& device, InputSource source, std::uint64_t expected_bytes, std::uint64_t headroom)
    : source_(std::move(source)),
      headroom_(round_up(headroom, 4 * kKiB)),
      capacity_(batch_capacity(device, expected_bytes)),
      buffers_(kBuffers, [this, device] { return std::make_unique<Buffer>(device, headroom_ + capacity_); }),
      streams_{Stream(device)} {
  // A second stream's read starts to fill its ring while the first one's drains.
  if (!device.backend().shares_host_memory()) streams_.emplace_back(device);
}

BatchReader::~BatchReader() {
  for (const Stream& stream : streams_) device::settle(stream);
}

void BatchReader::queue(std::shared_ptr<Buffer> buffer) {
  Batch batch{std::move(buffer), headroom_, 0, {}};
  for (const std::size_t most_pieces = files_in_batch(); unread_ && batch.pieces.size() < most_pieces;) {
    Piece piece = *unread_;
    const std::uint64_t room = capacity_ - batch.size;
    piece.last = piece.extent.size <= room;
    if (!piece.last) piece.extent.size = room / blake3::kSubtree * blake3::kSubtree;
    if (!piece.last && piece.extent.size == 0) break;
    batch.size += piece.extent.size;
    batch.pieces.push_back(piece);
    unread_->first = false;
    unread_->extent.offset += piece.extent.size;
    unread_->extent.size -= piece.extent.size;
    if (piece.last) pull();
  }
  std::vector<transfer::Extent> extents;
  extents.reserve(batch.pieces.size());
  for (const Piece& piece : batch.pieces) extents.push_back(piece.extent);
  transfer::ExtentRead read(std::move(extents), batch.bytes(), streams_.front());
  std::swap(streams_.front(), streams_.back());
  queued_.emplace_back(std::move(batch), std::move(read));
}

void BatchReader::pull() {
  unread_.reset();
  if (std::optional<Input> input = source_()) unread_ = Piece{std::move(*input), true, false, {}};
}

std::optional<Batch> BatchReader::next() {
  if (!std::exchange(started_, true)) pull();
  while (unread_) {
    std::shared_ptr<Buffer> buffer = queued_.empty() ? buffers_.take() : buffers_.try_take();
    if (!buffer) break;
    queue(std::move(buffer));
  }
  if (queued_.empty()) return std::nullopt;

  const TraceScope trace("wait for a batch");
  std::vector<std::optional<Error>> failures = queued_.front().second.wait();
  Batch batch = std::move(queued_.front().first);
  queued_.pop_front();
  for (std::size_t i = 0; i < failures.size(); ++i) {
    batch.pieces[i].failure = std::move(failures[i]);
    if (batch.pieces[i].failure && unread_ && unread_->id == batch.pieces[i].id) unread_->extent.size = 0;
  }
  return batch;
}

}  // namespace headrace::store
