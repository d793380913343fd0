#include "headrace/chunking.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/sizes.hpp"
#include "kernels/cutter.hpp"
#include "kernels/uploader.hpp"

namespace headrace {

// A chunk that straddles two updates is put together in `seam`. Everything after it is cut where it lies, unless the
// device cannot reach it there; then small updates gather in the seam, and large ones are uploaded in slices.
struct Chunker::State {
  State(const Stream& stream, const ChunkerOptions& options)
      : stream(stream),
        worth_cutting(2 * kernels::largest_chunk(options)),
        seam(stream.device(), std::max(worth_cutting, 8 * kMiB)),
        cutter(stream, options) {}

  void hold(ConstSpan bytes) {
    stream.copy(seam.span().subspan(held, bytes.size()), bytes);
    held += bytes.size();
  }

  [[nodiscard]] ConstSpan release() { return seam.span().subspan(0, std::exchange(held, 0)); }

  // Gives back the bytes after the last cut.
  ConstSpan cut(ConstSpan bytes, std::vector<Chunk>& chunks) {
    const std::uint64_t covered = cutter.cut(bytes, {}, offset, chunks);
    offset += covered;
    return bytes.subspan(covered);
  }

  void update(ConstSpan bytes, std::vector<Chunk>& chunks);

  Stream stream;
  // With this much, more than half gets cut, so the rest can move to the front without overlap.
  const std::uint64_t worth_cutting;
  Buffer seam;
  std::uint64_t held = 0;
  std::uint64_t offset = 0;
  kernels::Cutter cutter;
  std::optional<kernels::Uploader> uploader;
};

void Chunker::State::update(ConstSpan bytes, std::vector<Chunk>& chunks) {
  const bool reached = stream.device().backend().kernels_reach(bytes);
  const std::uint64_t full = reached ? worth_cutting : seam.size();
  for (std::uint64_t used = 0; used < bytes.size();) {
    if (reached && held == 0 && bytes.size() - used >= full) {
      hold(cut(bytes.subspan(used), chunks));
      break;
    }
    const std::uint64_t taken = std::min(bytes.size() - used, full - std::min(full, held));
    hold(bytes.subspan(used, taken));
    used += taken;
    if (held < full) break;
    const ConstSpan rest = cut(release(), chunks);
    if (reached && rest.size() <= used) {
      used -= rest.size();
    } else {
      hold(rest);
    }
  }
  stream.synchronize();
}

Chunker::Chunker(const Stream& stream, const ChunkerOptions& options)
    : state_(std::make_unique<State>(stream, options)) {}
Chunker::Chunker(Chunker&&) noexcept = default;
Chunker& Chunker::operator=(Chunker&&) noexcept = default;
Chunker::~Chunker() = default;

std::vector<Chunk> Chunker::update(ConstSpan bytes) {
  State& state = *state_;
  const device::SettleOnFailure settle(state.stream);
  std::vector<Chunk> chunks;
  if (bytes.size() <= state.seam.size() || state.stream.device().backend().kernels_reach(bytes)) {
    state.update(bytes, chunks);
  } else {
    state.stream.synchronize();
    if (!state.uploader) state.uploader.emplace(state.stream.device());
    state.uploader->in_slices(bytes, 1, [&](ConstSpan slice) { state.update(slice, chunks); });
  }
  return chunks;
}

std::vector<Chunk> Chunker::finish() {
  const ConstSpan rest = state_->release();
  const std::uint64_t end = rest.size();
  std::vector<Chunk> chunks;
  state_->cutter.cut(rest, {&end, 1}, std::exchange(state_->offset, 0), chunks);
  return chunks;
}

}  // namespace headrace
