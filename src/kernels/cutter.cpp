#include "kernels/cutter.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/trace.hpp"
#include "kernels/xet.hpp"

namespace headrace::kernels {

std::uint64_t largest_chunk(const ChunkerOptions& options) {
  if (options.kind == ChunkerKind::gear) return xet::kMaxChunk;
  if (options.size < 512 || options.size > 16 * kMiB) {
    fail(Errc::invalid_argument, "fixed chunks of {} bytes: the size must be from 512 bytes to 16 MiB", options.size);
  }
  return options.size;
}

Cutter::Cutter(const Stream& stream, const ChunkerOptions& options)
    : largest_(largest_chunk(options)),
      stream_(stream),
      hashes_(stream, xet::kChunkKey, [this](const Digest& digest) { (*chunks_)[hashed_++].hash = digest; }) {
  if (options.kind != ChunkerKind::gear) return;
  const auto make = stream.device().backend().kind() == device::Kind::cuda ? make_cuda_scanner : make_host_scanner;
  for (std::unique_ptr<Scanner>& scanner : scanners_) scanner = make(stream);
}

std::uint64_t Cutter::cut(ConstSpan bytes, std::span<const std::uint64_t> ends, std::uint64_t origin,
                          std::vector<Chunk>& chunks) {
  const TraceScope trace("cut and hash", bytes.size());
  const device::SettleOnFailure settle(stream_);
  chunks_ = &chunks;
  hashed_ = chunks.size();
  if (chunks.empty()) chunks.reserve(bytes.size() / (largest_ * 7 / 16) + ends.size());

  const bool gear = scanners_[0] != nullptr;
  const std::uint64_t step = gear ? scanners_[0]->slice_size() - xet::kWindow : bytes.size();
  const auto scan_origin = [](std::uint64_t slice) { return slice == 0 ? 0 : slice - xet::kWindow; };
  const auto scan = [&](Scanner& scanner, std::uint64_t slice) {
    if (slice >= bytes.size()) return;
    scanner.start(bytes.subspan(0, std::min(slice + step, bytes.size())).subspan(scan_origin(slice)));
  };
  if (gear) scan(*scanners_[0], 0);

  std::uint64_t start = 0;
  auto next_end = ends.begin();
  for (std::uint64_t slice = 0; slice < bytes.size(); slice += step) {
    if (gear) scan(*scanners_[1], slice + step);
    const std::uint64_t slice_end = std::min(slice + step, bytes.size());
    while (true) {
      while (next_end != ends.end() && *next_end <= start) ++next_end;
      std::uint64_t end = next_end == ends.end() ? start + largest_ : std::min(start + largest_, *next_end);
      const std::uint64_t from = std::max(start + xet::kMinChunk - 1, slice);
      if (const std::uint64_t to = std::min(end, slice_end); gear && from < to) {
        const std::uint64_t base = scan_origin(slice);
        const std::uint64_t candidate = base + scanners_[0]->first_candidate(from - base, to - base);
        if (candidate < to) end = candidate + 1;
      }
      if (end > slice_end) break;
      Chunk& chunk = chunks.emplace_back();
      chunk.offset = origin + start;
      chunk.size = end - start;
      hashes_.add(bytes.subspan(start, end - start), true);
      start = end;
    }
    hashes_.launch();
    std::swap(scanners_[0], scanners_[1]);
  }
  hashes_.drain();
  // A scan that no chunk asked about may still be reading.
  stream_.synchronize();
  return start;
}

}  // namespace headrace::kernels
