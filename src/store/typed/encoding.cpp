#include "store/typed/encoding.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "kernels/host/blake3.hpp"
#include "kernels/host/planes.hpp"
#include "kernels/xet.hpp"

namespace headrace::store {
namespace {

constexpr std::size_t kMostCompressors = 256;
// One task checks and writes about this much.
constexpr std::uint64_t kWriteSize = kMiB;
// Below this share of its raw size, a chunk has too little left to gain from zstd.
constexpr std::uint32_t kSmallEnough = 256;

std::vector<Slot> encode(std::span<const TypedChunk> chunks, Lane& lane) {
  const TraceScope trace("encode");
  std::vector<kernels::EncodeTask> tasks;
  tasks.reserve(chunks.size());
  for (const TypedChunk& chunk : chunks) {
    tasks.push_back({chunk.bytes.data(), chunk.base ? lane.bases().data() + chunk.offset : nullptr,
                     static_cast<std::uint32_t>(chunk.bytes.size()), chunk.width});
  }
  std::vector<Slot> slots;
  slots.reserve(chunks.size());
  std::uint32_t offset = 0;
  for (const planes::Encoded& encoded : lane.coder().encode(tasks, lane.scratch(), lane.stored())) {
    const TypedChunk& chunk = chunks[slots.size()];
    slots.push_back({.hash = *chunk.hash,
                     .offset = std::exchange(offset, offset + encoded.size),
                     .stored_size = encoded.size,
                     .size = static_cast<std::uint32_t>(chunk.bytes.size()),
                     .codec = codec_of(encoded.coding),
                     .base = encoded.coding == planes::Coding::delta ? chunk.base->slot.hash : Digest{}});
  }
  return slots;
}

// For a chunk that is being stored again, as after damage. Deltas on its old copy are healed only by a whole one.
bool may_be_a_base(const Digest& hash, Index& index) {
  const std::vector<Copy> copies = index.find(hash);
  return std::any_of(copies.begin(), copies.end(), [](const Copy& copy) { return !copy.slot.is_delta(); });
}

// Each is decoded over its base, which has been checked itself.
void require_decodable(std::span<const TypedChunk> chunks, std::span<const Slot> slots, Lane& lane) {
  const TraceScope trace("download and check");
  std::vector<kernels::DecodeTask> tasks;
  std::vector<ConstSpan> decoded;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const Slot& slot = slots[i];
    const Span place = lane.bases().subspan(chunks[i].offset, slot.size);
    tasks.push_back({lane.stored().data() + slot.offset, slot.is_delta() ? place.data() : nullptr, place.data(),
                     slot.stored_size, slot.size, slot.codec == Codec::raw ? 0 : chunks[i].width});
    decoded.emplace_back(place);
  }
  lane.coder().decode(tasks);
  const std::span<const Digest> digests = lane.hash(decoded);
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (digests[i] == slots[i].hash) continue;
    fail(Errc::device_failure, "a chunk did not decode to what {} had hashed, so nothing was saved; check its memory",
         lane.stream().device().name());
  }
}

}  // namespace

BatchEncoder::BatchEncoder(ChunkReader& reader, ChunkWriter& writer, BaseCache& cache)
    : reader_(reader),
      writer_(writer),
      cache_(cache),
      compressors_(kMostCompressors, [] { return std::make_unique<Compressor>(); }) {}

std::uint64_t BatchEncoder::store_new(std::vector<TypedChunk> chunks, Lane& lane) {
  keep_new(chunks, lane);
  if (chunks.empty()) return 0;
  load_bases(chunks, lane);
  const std::vector<Slot> slots = encode(chunks, lane);
  std::vector<BaseCache::Use> uses;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (slots[i].is_delta()) uses.push_back({slots[i].base, chunks[i].staged_base, chunks[i].staged_width});
  }
  cache_.keep(uses, lane.workers());
  lane.download(lane.stored(), 0, slots.back().offset + slots.back().stored_size);
  require_decodable(chunks, slots, lane);
  write(chunks, slots, lane.staging_for(lane.stored()).data(), lane);
  std::uint64_t size = 0;
  for (const Slot& slot : slots) size += slot.size;
  return size;
}

void BatchEncoder::keep_new(std::vector<TypedChunk>& chunks, Lane& lane) {
  const TraceScope trace("look up");
  std::vector<Digest> hashes;
  hashes.reserve(chunks.size());
  for (const TypedChunk& chunk : chunks) hashes.push_back(*chunk.hash);
  const std::vector<bool> claimed = writer_.claim(hashes);
  std::erase_if(chunks, [&](const TypedChunk& chunk) { return !claimed[&chunk - chunks.data()]; });
  if (std::all_of(chunks.begin(), chunks.end(), [](const TypedChunk& chunk) { return *chunk.earlier == Digest{}; })) {
    return;
  }
  in_shares(lane.workers(), chunks.size(), kLookUpsInShare, [&](std::size_t first, std::size_t end) {
    for (TypedChunk& chunk : std::span(chunks).subspan(first, end - first)) {
      if (*chunk.earlier != Digest{}) chunk.base = reader_.index().base_near(*chunk.earlier);
      if (chunk.base && (chunk.base->slot.size != chunk.bytes.size() || may_be_a_base(*chunk.hash, reader_.index()))) {
        chunk.base.reset();
      }
    }
  });
}

// A base that turns out bad is done without.
void BatchEncoder::load_bases(std::span<TypedChunk> chunks, Lane& lane) {
  std::vector<Fetch> fetches;
  std::vector<ConstSpan> places;
  for (const TypedChunk& chunk : chunks) {
    if (!chunk.base) continue;
    const Span place = lane.bases().subspan(chunk.offset, chunk.bytes.size());
    fetches.push_back({*chunk.base, place.data(), cache_.find(chunk.base->slot.hash)});
    places.emplace_back(place);
  }
  fetch_and_decode(fetches, reader_, lane);
  const std::span<const Digest> digests = lane.hash(places);
  std::size_t next = 0;
  for (TypedChunk& chunk : chunks) {
    if (!chunk.base) continue;
    // The place may still hold that base from an earlier batch.
    if (fetches[next].staged.empty() || digests[next] != chunk.base->slot.hash) chunk.base.reset();
    chunk.staged_base = fetches[next].staged;
    chunk.staged_width = fetches[next++].width;
  }
}

// The planes see no repeats. zstd does, but only the host decodes it, so it must be clearly smaller.
std::optional<Bytes> BatchEncoder::try_zstd(const Slot& slot, const std::byte* stored) {
  if (slot.is_delta() || slot.stored_size <= slot.size / kSmallEnough) return std::nullopt;
  ByteView raw(stored + slot.offset, slot.stored_size);
  Bytes decoded(slot.codec == Codec::raw ? 0 : slot.size);
  if (slot.codec != Codec::raw && !planes::decode(std::exchange(raw, decoded), nullptr, decoded)) return std::nullopt;
  Bytes compressed(slot.size);
  compressed.resize(compressors_.take()->encode(raw, compressed.data()).second);
  if (compressed.size() >= slot.stored_size * 9 / 10 || blake3::hash(raw, xet::kChunkKey) != slot.hash) {
    return std::nullopt;
  }
  return compressed;
}

void BatchEncoder::write(std::span<const TypedChunk> chunks, std::span<const Slot> slots, const std::byte* stored,
                         Lane& lane) {
  const TraceScope trace("write chunks");
  // One chunk speaks for each run of the batch: the first in the second half that is no delta.
  std::vector<std::size_t> run_starts;
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (i == 0 || chunks[i].run != chunks[i - 1].run) run_starts.push_back(i);
  }
  run_starts.push_back(chunks.size());
  std::vector<std::uint8_t> repetitive(chunks.size());
  lane.workers().parallel_for(run_starts.size() - 1, [&](std::size_t run) {
    const std::size_t first = run_starts[run];
    const std::size_t end = run_starts[run + 1];
    std::size_t probe = first + (end - first - 1) / 2;
    while (probe + 1 < end && slots[probe].is_delta()) ++probe;
    std::fill(&repetitive[first], repetitive.data() + end, try_zstd(slots[probe], stored) ? 1 : 0);
  });

  std::vector<std::size_t> starts = {0};
  for (std::size_t i = 1; i < slots.size(); ++i) {
    const std::size_t count = i - starts.back();
    if (slots[i].offset - slots[starts.back()].offset >= kWriteSize || count == kMostChunksInAppend ||
        (repetitive[i] != 0 && count >= kChunksInShare)) {
      starts.push_back(i);
    }
  }
  starts.push_back(slots.size());
  lane.workers().parallel_for(starts.size() - 1, [&](std::size_t task) {
    const std::size_t first = starts[task];
    std::vector<Slot> own(&slots[first], slots.data() + starts[task + 1]);
    const bool as_they_are = std::count(&repetitive[first], &repetitive[first] + own.size(), 1) == 0;
    Bytes rewritten;
    std::uint32_t offset = 0;
    for (std::size_t i = 0; i < own.size(); offset += own[i++].stored_size) {
      Slot& slot = own[i];
      const std::optional<Bytes> smaller = repetitive[first + i] != 0 ? try_zstd(slot, stored) : std::nullopt;
      const ByteView bytes = smaller ? ByteView(*smaller) : ByteView(stored + slot.offset, slot.stored_size);
      if (!as_they_are) rewritten.insert(rewritten.end(), bytes.begin(), bytes.end());
      if (smaller) slot.codec = Codec::zstd;
      slot.offset = offset;
      slot.stored_size = static_cast<std::uint32_t>(bytes.size());
    }
    writer_.append(own, as_they_are ? ByteView(stored + slots[first].offset, offset) : ByteView(rewritten));
  });
}

}  // namespace headrace::store
