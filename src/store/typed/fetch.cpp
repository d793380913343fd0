#include "store/typed/fetch.hpp"

#include <algorithm>

#include "base/trace.hpp"

namespace headrace::store {
namespace {

// What no device decodes is decoded by the host, and staged raw.
bool is_staged_as_stored(const Slot& slot) {
  return (slot.codec == Codec::raw || slot.codec == Codec::planes || slot.is_delta()) && slot.stored_size <= slot.size;
}

std::size_t staged_size(const Fetch& fetch) {
  const Slot& slot = fetch.copy.slot;
  return fetch.cached ? fetch.cached->bytes.size() : is_staged_as_stored(slot) ? slot.stored_size : slot.size;
}

void stage(std::span<Fetch> fetches, std::byte* next, ChunkReader& reader) {
  const auto is_read_plainly = [](const Fetch& fetch) { return !fetch.cached && is_staged_as_stored(fetch.copy.slot); };
  std::vector<ChunkReader::CopyRead> reads;
  Bytes stored;
  for (auto fetch = fetches.begin(); fetch != fetches.end();) {
    if (!is_read_plainly(*fetch)) {
      ChunkReader::CopyRead read{fetch->copy, {next, staged_size(*fetch)}, true};
      if (fetch->cached) {
        std::copy(fetch->cached->bytes.begin(), fetch->cached->bytes.end(), next);
        fetch->width = fetch->cached->width;
      } else {
        reader.read_copies({&read, 1}, stored);
      }
      if (read.good) fetch->staged = read.into;
      next += staged_size(*fetch++);
      continue;
    }
    reads.clear();
    for (auto each = fetch; each != fetches.end() && is_read_plainly(*each); ++each) reads.push_back({each->copy, {}});
    reader.fetch_stored(reads, next);
    for (const ChunkReader::CopyRead& read : reads) {
      const Slot& slot = read.copy.slot;
      if (read.good && slot.stored_size > 0) {
        fetch->staged = {next, slot.stored_size};
        fetch->width = slot.codec == Codec::raw ? 0 : std::to_integer<std::uint32_t>(*next);
      }
      next += staged_size(*fetch++);
    }
  }
}

}  // namespace

void fetch_and_decode(std::span<Fetch> fetches, ChunkReader& reader, Lane& lane) {
  if (fetches.empty()) return;
  std::byte* const staging = lane.staging_for(lane.inbox()).data();
  std::vector<std::uint64_t> offsets = {0};
  for (const Fetch& fetch : fetches) offsets.push_back(offsets.back() + staged_size(fetch));
  in_shares(lane.workers(), fetches.size(), kChunksInShare, [&](std::size_t first, std::size_t end) {
    const TraceScope trace("fetch", offsets[end] - offsets[first]);
    stage(fetches.subspan(first, end - first), staging + offsets[first], reader);
  });

  const TraceScope trace("upload and decode", offsets.back());
  lane.upload(lane.inbox(), 0, offsets.back());
  std::vector<kernels::DecodeTask> tasks;
  tasks.reserve(fetches.size());
  for (const Fetch& fetch : fetches) {
    if (fetch.staged.empty()) continue;
    const bool based = fetch.copy.slot.is_delta() && fetch.width != 0;
    tasks.push_back({lane.inbox().data() + (fetch.staged.data() - staging), based ? fetch.into : nullptr, fetch.into,
                     static_cast<std::uint32_t>(fetch.staged.size()), fetch.copy.slot.size, fetch.width});
  }
  lane.coder().decode(tasks);
}

}  // namespace headrace::store
