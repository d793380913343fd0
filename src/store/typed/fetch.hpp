#pragma once

#include "store/chunks/chunk_reader.hpp"
#include "store/typed/base_cache.hpp"
#include "store/typed/lanes.hpp"

namespace headrace::store {

// Host work on a batch is shared out this many chunks at a time.
inline constexpr std::size_t kChunksInShare = 16;
inline constexpr std::size_t kLookUpsInShare = 64;

// Calls body(first, end) on the workers.
template <class Body>
void in_shares(ThreadPool& workers, std::size_t count, const Body& body, std::size_t each = kChunksInShare) {
  workers.parallel_for(divide_up(count, each),
                       [&](std::size_t share) { body(share * each, std::min(count, (share + 1) * each)); });
}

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
