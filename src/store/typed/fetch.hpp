#pragma once

#include "base/shares.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/typed/base_cache.hpp"
#include "store/typed/lanes.hpp"

namespace headrace::store {

// Host work on a batch is shared out this many chunks at a time.
inline constexpr std::size_t kChunksInShare = 16;
inline constexpr std::size_t kLookUpsInShare = 64;

struct Fetch {
  Copy copy;
  std::byte* into;  // Device memory of the slot's size. For a delta it holds the base.
  std::shared_ptr<const BaseCache::Base> cached = nullptr;

  // What was decoded, for as long as the lane's staging is left alone. Empty if it could not be read.
  ByteView staged = {};
  std::uint32_t width = 0;
};

// Reads copies of typed chunks and decodes them on the device, all but zstd. Nothing is checked: where one fails, its
// bytes are wrong. Together they are no longer than a batch.
void fetch_and_decode(std::span<Fetch> fetches, ChunkReader& reader, Lane& lane);

}  // namespace headrace::store
