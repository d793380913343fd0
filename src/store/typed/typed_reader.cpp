#include "store/typed/typed_reader.hpp"

#include <algorithm>
#include <numeric>

#include "base/trace.hpp"
#include "store/typed/fetch.hpp"

namespace headrace::store {
namespace {

struct Wanted {
  Digest hash;
  std::uint64_t first;  // Within the shard.
  std::uint32_t size;
  std::uint32_t offset;  // Within the batch.
  std::size_t read;
};

std::vector<Wanted> list_chunks(const TypedRead& read, std::size_t index, const GetChunk& get) {
  std::vector<Wanted> chunks;
  const std::uint64_t end = read.offset + read.size;
  const auto touched = [&](std::uint64_t offset, std::uint64_t size) {
    const std::uint64_t from = std::max(offset, read.offset);
    const std::uint64_t to = std::min(offset + size, end);
    return from < to && read.view.touches(from - read.offset, to - from);
  };
  walk_list_where(get, read.list, touched, [&](std::uint64_t offset, const Ref& chunk) {
    Decoder({}, "an array's list of chunks")
        .require(chunk.level == Ref::kChunk && chunk.size <= kTypedChunk && offset >= read.offset &&
                 offset + chunk.size <= end);
    chunks.push_back({chunk.hash, offset - read.offset, static_cast<std::uint32_t>(chunk.size), 0, index});
  });
  return chunks;
}

// Gives each chunk its offset.
std::vector<std::span<Wanted>> plan_batches(std::span<Wanted> chunks, const Lanes& lanes) {
  std::vector<std::span<Wanted>> batches;
  while (!chunks.empty()) {
    std::size_t count = 0;
    for (std::uint64_t used = 0;
         count < std::min(chunks.size(), lanes.most_chunks()) && used + chunks[count].size <= lanes.capacity();
         ++count) {
      chunks[count].offset = static_cast<std::uint32_t>(used);
      used += round_up(chunks[count].size, kChunkAlignment);
    }
    batches.push_back(chunks.first(count));
    chunks = chunks.subspan(count);
  }
  return batches;
}

// Tries the likeliest copy of each chunk: the whole ones and the bases first, then the deltas over those. Gives the
// chunks for which all could be read; the others' places may still hold the right bytes from an earlier job.
std::vector<bool> decode_first_choices(std::span<const Wanted> batch, ChunkReader& reader, Lane& lane) {
  std::vector<std::optional<Copy>> wholes(batch.size());
  std::vector<std::optional<Copy>> deltas(batch.size());
  in_shares(lane.workers(), batch.size(), kLookUpsInShare, [&](std::size_t first, std::size_t end) {
    const TraceScope trace("look up");
    for (std::size_t i = first; i < end; ++i) {
      const auto fits = [&](const std::vector<Copy>& copies) {
        return !copies.empty() && copies[0].slot.size == batch[i].size;
      };
      std::vector<Copy> copies = reader.index().find(batch[i].hash);
      if (fits(copies) && copies[0].slot.is_delta()) {
        deltas[i] = copies[0];
        copies = reader.index().find_whole(copies[0].slot.base);
      }
      if (fits(copies)) wholes[i] = copies[0];
    }
  });
  std::vector<bool> read(batch.size(), true);
  for (const std::vector<std::optional<Copy>>* copies : {&wholes, &deltas}) {
    std::vector<Fetch> fetches;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if ((*copies)[i]) fetches.push_back({*(*copies)[i], lane.chunks().data() + batch[i].offset});
    }
    fetch_and_decode(fetches, reader, lane);
    for (std::size_t i = 0, next = 0; i < batch.size(); ++i) {
      if ((*copies)[i] ? fetches[next++].staged.empty() : !wholes[i]) read[i] = false;
    }
  }
  return read;
}

// Gives the chunks that now lie in the lane's memory, checked.
std::vector<bool> decode(std::span<const Wanted> batch, ChunkReader& reader, Lane& lane) {
  const std::vector<bool> read = decode_first_choices(batch, reader, lane);
  const TraceScope trace("check");
  std::vector<ConstSpan> places;
  for (const Wanted& chunk : batch) places.emplace_back(lane.chunks().subspan(chunk.offset, chunk.size));
  const std::span<const Digest> digests = lane.hash(places);
  std::vector<bool> good(batch.size(), true);

  // The host tries every other copy, and looks at the store again.
  std::byte* const staging = lane.staging_for(lane.chunks()).data();
  std::vector<ChunkReader::Request> requests;
  std::vector<std::size_t> askers;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (read[i] && digests[i] == batch[i].hash) continue;
    requests.push_back({batch[i].hash, {staging + batch[i].offset, batch[i].size}});
    askers.push_back(i);
  }
  in_shares(lane.workers(), requests.size(), kChunksInShare,
            [&](std::size_t first, std::size_t end) { reader.read(std::span(requests).subspan(first, end - first)); });
  for (std::size_t i = 0; i < requests.size(); ++i) {
    good[askers[i]] = requests[i].good;
    lane.upload(lane.chunks(), batch[askers[i]].offset, batch[askers[i]].size);
  }
  return good;
}

void deliver(std::span<const Wanted> batch, const std::vector<bool>& good, std::span<const TypedRead> reads,
             Lane& lane) {
  const TraceScope trace("deliver");
  const Span staging = lane.staging_for(lane.chunks());
  std::vector<kernels::Move> to_device;
  std::vector<kernels::Move> to_host;
  std::uint64_t host_begin = UINT64_MAX;
  std::uint64_t host_end = 0;
  for (std::size_t begin = 0, end = 1; begin < batch.size(); begin = end++) {
    if (!good[begin]) continue;
    const Wanted& first = batch[begin];
    std::uint64_t size = first.size;
    while (end < batch.size() && good[end] && batch[end].read == first.read && batch[end].first == first.first + size &&
           batch[end].offset == first.offset + size) {
      size += batch[end++].size;
    }
    const kernels::View& view = reads[first.read].view;
    if (view.memory() == Memory::device) {
      to_device.push_back({&view, first.first, lane.chunks().subspan(first.offset, size)});
      continue;
    }
    to_host.push_back({&view, first.first, staging.subspan(first.offset, size)});
    host_begin = std::min<std::uint64_t>(host_begin, first.offset);
    host_end = first.offset + size;
  }
  if (host_end > 0) lane.download(lane.chunks(), host_begin, host_end - host_begin);
  const std::shared_ptr<const void> moves =
      kernels::move_on_device(to_device, kernels::Direction::unpack, lane.stream());
  lane.stream().synchronize();
  kernels::move_on_host(to_host, kernels::Direction::unpack, lane.stream().device());
}

}  // namespace

std::set<std::size_t> read_typed(std::span<const TypedRead> reads, Lanes& lanes, ChunkReader& reader,
                                 ProgressMeter& meter) {
  std::mutex mutex;
  std::set<std::size_t> incomplete;
  const auto lose = [&](std::size_t read) {
    const std::lock_guard lock(mutex);
    incomplete.insert(read);
  };
  std::vector<std::vector<Wanted>> of_each(reads.size());
  lanes.device().backend().workers().parallel_for(reads.size(), [&](std::size_t i) {
    const TraceScope trace("list chunks");
    if (damage_in([&] { of_each[i] = list_chunks(reads[i], i, reader.getter()); })) lose(i);
  });
  std::vector<Wanted> chunks;
  chunks.reserve(std::accumulate(of_each.begin(), of_each.end(), std::size_t{0},
                                 [](std::size_t sum, const auto& each) { return sum + each.size(); }));
  for (std::vector<Wanted>& each : of_each) {
    chunks.insert(chunks.end(), each.begin(), each.end());
    each = {};
  }

  const std::vector<std::span<Wanted>> batches = plan_batches(chunks, lanes);
  lanes.run(batches.size(), [&](std::size_t index, Lane& lane) {
    const std::span<const Wanted> batch = batches[index];
    const std::vector<bool> good = decode(batch, reader, lane);
    deliver(batch, good, reads, lane);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!good[i]) lose(batch[i].read);
    }
    meter.advance(batch.back().offset + batch.back().size);
  });
  return incomplete;
}

}  // namespace headrace::store
