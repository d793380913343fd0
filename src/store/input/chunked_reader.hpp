#pragma once

#include <span>

#include "kernels/cutter.hpp"
#include "store/input/batch_reader.hpp"

namespace headrace::store {

struct ChunkedBatch : Batch {
  // Offsets count from the start of the buffer. The first may begin in the headroom, with bytes of an earlier batch.
  std::vector<Chunk> chunks;

  // Calls visit(piece, the chunks that end in it).
  template <class Visit>
  void for_each_piece(const Visit& visit) const {
    std::uint64_t end = headroom;
    auto next = chunks.begin();
    for (const Piece& piece : pieces) {
      end += piece.extent.size;
      const auto first = next;
      while (next != chunks.end() && next->offset + next->size <= end) ++next;
      visit(piece, std::span(first, next));
    }
  }
};

// Reads inputs, then cuts and hashes each batch while later ones are being read. Every chunk lies whole in its batch,
// so what is stored is the very copy that was hashed.
class ChunkedReader {
 public:
  ChunkedReader(const Device& device, const ChunkerOptions& options, InputSource source, std::uint64_t expected_bytes);

  std::optional<ChunkedBatch> next();

  // Idle between calls.
  [[nodiscard]] const Stream& stream() const { return stream_; }

 private:
  Stream stream_;
  Buffer carried_;  // What followed the last cut of the previous batch.
  std::uint64_t carried_size_ = 0;
  BatchReader batches_;
  kernels::Cutter cutter_;
};

}  // namespace headrace::store
