#include "store/typed/typed_writer.hpp"

#include <algorithm>

#include "base/trace.hpp"
#include "store/typed/encoding.hpp"
#include "store/typed/fetch.hpp"

namespace headrace::store {
namespace {

// As much of a stretch as lies in one batch.
struct Piece {
  const Stretch* stretch;
  std::uint64_t first;  // Within the run.
  std::uint64_t size;
  std::uint64_t offset;  // Within the batch.
};

using Batch = std::vector<Piece>;

std::vector<Batch> plan_batches(std::span<const Stretch> stretches, const Lanes& lanes) {
  std::vector<Batch> batches;
  std::uint64_t used = lanes.capacity();
  std::size_t chunks = 0;
  for (const Stretch& stretch : stretches) {
    for (std::uint64_t done = 0; done < stretch.size;) {
      const std::uint64_t room = std::min(lanes.capacity() - used, (lanes.most_chunks() - chunks) * kTypedChunk);
      const std::uint64_t size = stretch.size - done <= room ? stretch.size - done : room / kTypedChunk * kTypedChunk;
      if (size == 0) {
        batches.emplace_back();
        used = chunks = 0;
        continue;
      }
      batches.back().push_back({&stretch, stretch.first + done, size, used});
      used += round_up(size, kChunkAlignment);
      chunks += divide_up(size, kTypedChunk);
      done += size;
    }
  }
  return batches;
}

bool has_view(const Batch& batch) {
  return std::any_of(batch.begin(), batch.end(), [](const Piece& piece) {
    return std::holds_alternative<const kernels::View*>(piece.stretch->source);
  });
}

// For each chunk of the run, the one in the same place of its counterpart, or zeros. Damage there only costs deltas.
std::vector<Digest> find_earlier_chunks(const TypedRun& run, const GetChunk& get) {
  std::vector<Digest> earlier(divide_up(run.size, kTypedChunk));
  const Counterpart& other = run.counterpart;
  const auto take = [&](std::uint64_t offset, const Ref& chunk) {
    const std::uint64_t place = offset - other.offset;
    if (offset >= other.offset && place % kTypedChunk == 0) earlier[place / kTypedChunk] = chunk.hash;
  };
  if (other.size == 0) return earlier;
  damage_in(
      [&] { walk_list_between(get, other.list, other.offset, other.offset + std::min(other.size, run.size), take); });
  return earlier;
}

class Job {
 public:
  Job(const TypedWriter& tools, std::span<TypedRun> runs) : tools_(tools), runs_(runs), earlier_(runs.size()) {
    const TraceScope trace("match the parent");
    tools_.lanes.device().backend().workers().parallel_for(runs.size(), [&](std::size_t run) {
      runs[run].hashes.resize(divide_up(runs[run].size, kTypedChunk));
      earlier_[run] = find_earlier_chunks(runs[run], tools_.reader.getter());
    });
  }

  // Gives the batch's chunks, in device memory that is ours alone.
  std::vector<TypedChunk> hash(const Batch& batch, Lane& lane) {
    const TraceScope trace("gather and hash");
    const std::shared_ptr<const void> moves = gather(batch, lane);
    const device::SettleOnFailure settle(lane.stream());
    std::vector<TypedChunk> chunks;
    std::vector<ConstSpan> spans;
    for (const Piece& piece : batch) {
      const std::size_t run = piece.stretch->run;
      const ConstSpan bytes = in_place(piece, lane).value_or(lane.chunks().subspan(piece.offset, piece.size));
      for (std::uint64_t at = 0; at < piece.size; at += kTypedChunk) {
        const std::size_t index = (piece.first + at) / kTypedChunk;
        spans.push_back(bytes.subspan(at, std::min<std::uint64_t>(kTypedChunk, piece.size - at)));
        chunks.push_back(
            {spans.back(), piece.offset + at, runs_[run].width, run, &runs_[run].hashes[index], &earlier_[run][index]});
      }
    }
    const std::span<const Digest> digests = lane.hash(spans);
    for (std::size_t i = 0; i < chunks.size(); ++i) *chunks[i].hash = digests[i];
    const std::lock_guard lock(mutex_);
    std::erase_if(chunks, [&](const TypedChunk& chunk) { return runs_[chunk.run].failure.has_value(); });
    return chunks;
  }

 private:
  static ConstSpan part_of(const ConstSpan& copy, const Piece& piece) {
    return copy.subspan(piece.first - piece.stretch->first, piece.size);
  }

  static std::optional<ConstSpan> in_place(const Piece& piece, const Lane& lane) {
    const auto* copy = std::get_if<ConstSpan>(&piece.stretch->source);
    if (copy == nullptr || !lane.stream().device().backend().kernels_reach(*copy)) return std::nullopt;
    return part_of(*copy, piece);
  }

  // Queues whatever brings the other pieces to the lane's own memory. Keep the result until that has run.
  std::shared_ptr<const void> gather(const Batch& batch, Lane& lane) {
    const Span staging = lane.staging_for(lane.chunks());
    std::vector<kernels::Move> from_host;
    std::vector<kernels::Move> from_device;
    std::vector<Piece> from_files;
    std::uint64_t staged_begin = UINT64_MAX;
    std::uint64_t staged_end = 0;
    for (const Piece& piece : batch) {
      if (std::holds_alternative<ConstSpan>(piece.stretch->source)) continue;
      const auto* view = std::get_if<const kernels::View*>(&piece.stretch->source);
      if (view != nullptr && (*view)->memory() == Memory::device) {
        from_device.push_back({*view, piece.first, lane.chunks().subspan(piece.offset, piece.size)});
        continue;
      }
      if (view != nullptr) from_host.push_back({*view, piece.first, staging.subspan(piece.offset, piece.size)});
      for (std::uint64_t at = 0; view == nullptr && at < piece.size; at += kMiB) {
        from_files.push_back({piece.stretch, piece.first + at, std::min(kMiB, piece.size - at), piece.offset + at});
      }
      staged_begin = std::min(staged_begin, piece.offset);
      staged_end = piece.offset + piece.size;
    }
    kernels::move_on_host(from_host, kernels::Direction::pack, lane.stream().device());
    lane.workers().parallel_for(from_files.size(), [&](std::size_t i) { read_file(from_files[i], staging); });
    // First, since this also covers what lies between the staged pieces.
    if (staged_end > 0) lane.upload(lane.chunks(), staged_begin, staged_end - staged_begin);
    for (const Piece& piece : batch) {
      const auto* copy = std::get_if<ConstSpan>(&piece.stretch->source);
      if (copy != nullptr && !in_place(piece, lane)) {
        lane.copy(lane.chunks().subspan(piece.offset, piece.size), part_of(*copy, piece));
      }
    }
    return kernels::move_on_device(from_device, kernels::Direction::pack, lane.stream());
  }

  void read_file(const Piece& piece, Span staging) {
    const auto [file, offset] = std::get<FilePlace>(piece.stretch->source);
    try {
      file->read_at(offset + (piece.first - piece.stretch->first), {staging.data() + piece.offset, piece.size});
    } catch (const Error& error) {
      const std::lock_guard lock(mutex_);
      runs_[piece.stretch->run].failure = error;
    }
  }

  const TypedWriter& tools_;
  const std::span<TypedRun> runs_;
  std::vector<std::vector<Digest>> earlier_;
  std::mutex mutex_;
};

}  // namespace

void TypedRun::add_to(ListBuilder& list) const {
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    list.add({hashes[i], std::min<std::uint64_t>(kTypedChunk, size - i * kTypedChunk), Ref::kChunk});
  }
}

TypedCounts TypedWriter::write(std::span<TypedRun> runs, std::span<const Stretch> stretches,
                               const std::function<void()>& views_read) const {
  const std::vector<Batch> batches = plan_batches(stretches, lanes);
  std::atomic<std::size_t> with_views = std::count_if(batches.begin(), batches.end(), has_view);
  if (with_views == 0 && views_read) views_read();
  Job job(*this, runs);
  BatchEncoder encoder(reader, writer, cache);
  std::atomic<std::uint64_t> new_bytes = 0;
  const std::uint64_t link_bytes = lanes.run(batches.size(), [&](std::size_t index, Lane& lane) {
    const Batch& batch = batches[index];
    std::vector<TypedChunk> chunks = job.hash(batch, lane);
    if (has_view(batch) && --with_views == 0 && views_read) views_read();
    new_bytes += encoder.store_new(std::move(chunks), lane);
    for (const Piece& piece : batch) meter.advance(piece.size);
  });
  return {new_bytes, link_bytes};
}

}  // namespace headrace::store
