#include "store/input/chunked_reader.hpp"

namespace headrace::store {

ChunkedReader::ChunkedReader(const Device& device, const ChunkerOptions& options, InputSource source,
                             std::uint64_t expected_bytes)
    : stream_(device),
      carried_(device, kernels::largest_chunk(options)),
      batches_(device, std::move(source), expected_bytes, carried_.size()),
      cutter_(stream_, options) {}

std::optional<ChunkedBatch> ChunkedReader::next() {
  std::optional<Batch> read = batches_.next();
  if (!read) return std::nullopt;
  ChunkedBatch batch{std::move(*read), {}};

  const std::uint64_t origin = batch.headroom - carried_size_;
  const Span bytes = batch.buffer->span().subspan(origin, carried_size_ + batch.size);
  stream_.copy(bytes.subspan(0, carried_size_), carried_.span().subspan(0, carried_size_));
  std::vector<std::uint64_t> ends;
  std::uint64_t end = carried_size_;
  for (const Piece& piece : batch.pieces) {
    end += piece.extent.size;
    if (piece.last) ends.push_back(end);
  }

  const ConstSpan rest = bytes.subspan(cutter_.cut(bytes, ends, origin, batch.chunks));
  carried_size_ = rest.size();
  stream_.copy(carried_.span().subspan(0, carried_size_), rest);
  stream_.synchronize();
  return batch;
}

}  // namespace headrace::store
