#include "kernels/cutter.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/trace.hpp"
#include "kernels/xet.hpp"

namespace headrace::kernels {
namespace {

void check_range(std::string_view what, std::uint64_t value, std::uint64_t most) {
  if (value < 1 || value > most) fail(Errc::invalid_argument, "{} must be from 1 to {}, not {}", what, most, value);
}

void check(const WindowOptions& window) {
  // A window then lies within the chunk that it ends, so a cut needs no bytes of an earlier one.
  check_range("the size of a window", window.size, xet::kMinChunk);
  check_range("the step between windows", window.step, xet::kMinChunk);
  check_range("the bits of a window's digest", window.bits, 32);
  if (window.hash == DigestKind::sha256) fail(Errc::invalid_argument, "a window's digest must be md5 or sha1");
}

}  // namespace

std::uint64_t largest_chunk(const ChunkerOptions& options) {
  if (options.kind == ChunkerKind::window) check(options.window);
  if (options.kind != ChunkerKind::fixed) return xet::kMaxChunk;
  if (options.size < 512 || options.size > 16 * kMiB) {
    fail(Errc::invalid_argument, "fixed chunks of {} bytes: the size must be from 512 bytes to 16 MiB", options.size);
  }
  return options.size;
}

std::unique_ptr<Scanner> make_scanner(const Stream& stream, const ChunkerOptions& options) {
  if (options.kind == ChunkerKind::fixed) return nullptr;
  if (stream.device().backend().kind() == device::Kind::cuda) return make_cuda_scanner(stream, options);
  if (options.kind == ChunkerKind::gear) return make_host_gear_scanner(stream);
  return make_host_window_scanner(stream, options.window);
}

Cutter::Cutter(const Stream& stream, const ChunkerOptions& options)
    : options_(options),
      largest_(largest_chunk(options)),
      stream_(stream),
      scanners_{make_scanner(stream, options), make_scanner(stream, options)},
      hashes_(stream, xet::kChunkKey, [this](const Digest& digest) { (*chunks_)[hashed_++].hash = digest; }) {}

std::uint64_t Cutter::cut(ConstSpan bytes, std::span<const std::uint64_t> ends, std::uint64_t origin,
                          std::vector<Chunk>& chunks) {
  const TraceScope trace("cut and hash", bytes.size());
  const device::SettleOnFailure settle(stream_);
  chunks_ = &chunks;
  hashed_ = chunks.size();
  if (chunks.empty()) chunks.reserve(bytes.size() / (largest_ * 7 / 16) + ends.size());

  // Windows count from the start of their input, so each input needs a scan of its own.
  std::uint64_t start = 0;
  for (; options_.kind == ChunkerKind::window && !ends.empty(); ends = ends.subspan(1)) {
    const std::uint64_t size = ends.front() - start;
    start += cut_together(bytes.subspan(start, size), {&size, 1}, origin + start);
  }
  start += cut_together(bytes.subspan(start), ends, origin + start);
  hashes_.drain();
  // A scan that no chunk asked about may still be reading.
  stream_.synchronize();
  return start;
}

std::uint64_t Cutter::cut_together(ConstSpan bytes, std::span<const std::uint64_t> ends, std::uint64_t origin) {
  const bool by_content = scanners_[0] != nullptr;
  const std::uint64_t window = options_.kind == ChunkerKind::window ? options_.window.size : xet::kWindow;
  const std::uint64_t step = by_content ? scanners_[0]->slice_size() - window : bytes.size();
  const auto scan_origin = [&](std::uint64_t slice) { return slice == 0 ? 0 : slice - window; };
  const auto scan = [&](Scanner& scanner, std::uint64_t slice) {
    if (slice >= bytes.size()) return;
    scanner.start(bytes.subspan(0, std::min(slice + step, bytes.size())).subspan(scan_origin(slice)),
                  position_ + scan_origin(slice));
  };
  if (by_content) scan(*scanners_[0], 0);

  std::uint64_t start = 0;
  auto next_end = ends.begin();
  for (std::uint64_t slice = 0; slice < bytes.size(); slice += step) {
    if (by_content) scan(*scanners_[1], slice + step);
    const std::uint64_t slice_end = std::min(slice + step, bytes.size());
    while (true) {
      while (next_end != ends.end() && *next_end <= start) ++next_end;
      std::uint64_t end = next_end == ends.end() ? start + largest_ : std::min(start + largest_, *next_end);
      const std::uint64_t from = std::max(start + xet::kMinChunk - 1, slice);
      if (const std::uint64_t to = std::min(end, slice_end); by_content && from < to) {
        const std::uint64_t base = scan_origin(slice);
        const std::uint64_t candidate = base + scanners_[0]->first_candidate(from - base, to - base);
        if (candidate < to) end = candidate + 1;
      }
      if (end > slice_end) break;
      Chunk& chunk = chunks_->emplace_back();
      chunk.offset = origin + start;
      chunk.size = end - start;
      hashes_.add(bytes.subspan(start, end - start), true);
      start = end;
    }
    hashes_.launch();
    std::swap(scanners_[0], scanners_[1]);
  }
  position_ = ends.empty() ? position_ + start : start - ends.back();
  return start;
}

}  // namespace headrace::kernels
