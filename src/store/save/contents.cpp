#include "store/save/contents.hpp"

#include <utility>

#include "base/trace.hpp"
#include "device/scratch.hpp"
#include "kernels/xet.hpp"
#include "store/input/chunked_reader.hpp"
#include "store/save/opener.hpp"

namespace headrace::store {
namespace {

// Gathers a batch's new chunks into groups that the workers can reach.
class Outbox {
 public:
  Outbox(const ChunkedBatch& batch, const Stream& stream, ChunkWriter& writer)
      : buffer_(batch.buffer),
        stream_(stream),
        writer_(writer),
        shared_(stream.device().backend().shares_host_memory()) {}

  void add(const Chunk& chunk) {
    const std::byte* bytes = buffer_->span().data() + chunk.offset;
    if (!shared_) {
      if (group_.members.empty()) pinned_ = {stream_.device(), ChunkGroup::kFullSize + xet::kMaxChunk};
      if (chunk.offset != run_end_) copy_run();
      run_size_ += chunk.size;
      run_end_ = chunk.offset + chunk.size;
      bytes = pinned_.data() + group_.size;
    }
    group_.add(chunk.hash, {bytes, chunk.size});
    if (group_.full()) send();
  }

  void send() {
    if (group_.members.empty()) return;
    if (!shared_) {
      copy_run();
      group_.ready = stream_.record();
      group_.owners.push_back(std::make_shared<device::Pinned<std::byte>>(pinned_));
    }
    group_.owners.push_back(buffer_);
    writer_.write(std::exchange(group_, {}));
  }

 private:
  // Neighbouring chunks leave the device in one copy.
  void copy_run() {
    const std::uint64_t size = std::exchange(run_size_, 0);
    if (size > 0) {
      stream_.copy(pinned_.span().subspan(group_.size - size, size), buffer_->span().subspan(run_end_ - size, size));
    }
  }

  const std::shared_ptr<Buffer> buffer_;
  const Stream& stream_;
  ChunkWriter& writer_;
  const bool shared_;
  ChunkGroup group_;
  device::Pinned<std::byte> pinned_;
  std::uint64_t run_end_ = 0;
  std::uint64_t run_size_ = 0;
};

class ContentSaver {
 public:
  ContentSaver(std::span<Node* const> files, ChunkWriter& writer, ProgressMeter& meter)
      : files_(files), writer_(writer), meter_(meter), list_(writer.putter()) {}

  void save(ChunkedReader& reader) {
    while (const std::optional<ChunkedBatch> batch = reader.next()) {
      const TraceScope trace("look up and send", batch->size);
      Outbox outbox(*batch, reader.stream(), writer_);
      const device::SettleOnFailure settle(reader.stream());
      batch->for_each_piece([&](const Piece& piece, std::span<const Chunk> chunks) { take(piece, chunks, outbox); });
      outbox.send();
    }
  }

  [[nodiscard]] ContentCounts counts() const { return counts_; }

 private:
  void take(const Piece& piece, std::span<const Chunk> chunks, Outbox& outbox) {
    Node& node = *files_[piece.id];
    if (!node.unread) return;
    if (piece.failure) {
      node.attempt([&] { throw Error(*piece.failure); });
      list_.discard();
      return;
    }
    const std::uint64_t hole = piece.first ? piece.extent.offset - list_.size() : 0;
    list_.add({{}, hole, Ref::kHole});
    for (const Chunk& chunk : chunks) {
      list_.add({chunk.hash, chunk.size, Ref::kChunk});
      if (!writer_.claim(chunk.hash)) continue;
      counts_.new_bytes += chunk.size;
      outbox.add(chunk);
    }
    counts_.read_bytes += piece.extent.size;
    meter_.advance(hole + piece.extent.size);
    if (!piece.last || list_.size() < node.entry.content.size) return;
    node.entry.content = list_.finish();
    node.unread = false;
    confirm_unchanged(node, *piece.extent.file);
  }

  const std::span<Node* const> files_;
  ChunkWriter& writer_;
  ProgressMeter& meter_;
  ListBuilder list_;
  ContentCounts counts_;
};

}  // namespace

std::uint64_t total_size(std::span<Node* const> files) {
  std::uint64_t bytes = 0;
  for (const Node* file : files) bytes += file->entry.content.size;
  return bytes;
}

ContentCounts save_contents(std::span<Node* const> files, std::chrono::steady_clock::time_point examined,
                            const Device& device, ChunkWriter& writer, ProgressMeter& meter) {
  if (files.empty()) return {};
  meter.begin("saving", total_size(files));
  Opener opener(files, examined, device.backend().workers());
  ChunkedReader reader(
      device, {}, [&] { return opener.next(); }, total_size(files));
  ContentSaver saver(files, writer, meter);
  // The writer's tasks hold the reader's buffers, so they must end first.
  try {
    saver.save(reader);
    writer.wait();
  } catch (...) {
    device::settle(reader.stream());
    writer.abandon();
    throw;
  }
  return saver.counts();
}

}  // namespace headrace::store
