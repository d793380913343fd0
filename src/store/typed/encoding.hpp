#pragma once

#include "store/chunks/chunk_writer.hpp"
#include "store/typed/fetch.hpp"

namespace headrace::store {

struct TypedChunk {
  ConstSpan bytes;       // The device's kernels reach them.
  std::uint64_t offset;  // A place of its size in each of the lane's buffers.
  std::uint32_t width;
  std::size_t run;
  Digest* hash;
  const Digest* earlier;  // The chunk that this one follows, or zeros.

  std::optional<Copy> base = {};
  ByteView staged_base = {};  // As in Fetch.
  std::uint32_t staged_width = 0;
};

// Takes hashed chunks to the packs. Several lanes may call at once.
class BatchEncoder {
 public:
  BatchEncoder(ChunkReader& reader, ChunkWriter& writer, BaseCache& cache);

  // Gives the raw size of those that the store lacked.
  std::uint64_t store_new(std::vector<TypedChunk> chunks, Lane& lane);

 private:
  void keep_new(std::vector<TypedChunk>& chunks, Lane& lane);
  void load_bases(std::span<TypedChunk> chunks, Lane& lane);
  std::optional<Bytes> try_zstd(const Slot& slot, const std::byte* stored);
  void write(std::span<const TypedChunk> chunks, std::span<const Slot> slots, const std::byte* stored, Lane& lane);

  ChunkReader& reader_;
  ChunkWriter& writer_;
  BaseCache& cache_;
  Recycler<Compressor> compressors_;
};

}  // namespace headrace::store
