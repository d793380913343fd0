#include <utility>

#include "base/sizes.hpp"
#include "kernels/digests/host/serial.hpp"
#include "kernels/digests/segments.hpp"

namespace headrace {

// A tree's whole segments are hashed where they lie. One that straddles two updates is the host's, which needs no room
// to keep its bytes.
struct Digester::State {
  // The link is far faster than one thread's digest, so the copies need not overlap it.
  static constexpr std::uint64_t kDownload = 4 * kMiB;

  State(const Stream& stream, DigestKind kind, std::optional<std::uint64_t> segment_size)
      : stream(stream), kind(kind), outer(kind), straddler(kind) {
    if (segment_size) segments.emplace(stream, kind, *segment_size);
  }

  void feed(digests::Serial& serial, ConstSpan bytes) {
    if (bytes.empty()) return;
    if (bytes.memory() == Memory::host || stream.device().backend().shares_host_memory()) {
      stream.synchronize();
      return serial.update({bytes.data(), bytes.size()});
    }
    device::ensure_size(downloaded, stream.device(), std::min(bytes.size(), kDownload));
    for (std::uint64_t offset = 0; offset < bytes.size(); offset += kDownload) {
      const std::uint64_t size = std::min(kDownload, bytes.size() - offset);
      stream.copy(downloaded.span().subspan(0, size), bytes.subspan(offset, size));
      stream.synchronize();
      serial.update({downloaded.data(), size});
    }
  }

  void straddle(ConstSpan bytes) {
    feed(straddler, bytes);
    straddled += bytes.size();
    if (straddled == segments->segment_size()) end_segment();
  }

  void end_segment() {
    if (std::exchange(straddled, 0) == 0) return;
    const Digest digest = straddler.finish();
    outer.update(std::as_bytes(std::span(digest.bytes).first(digest_size(kind))));
  }

  Stream stream;
  DigestKind kind;
  digests::Serial outer;
  digests::Serial straddler;
  std::uint64_t straddled = 0;
  std::optional<digests::Segments> segments;
  device::Pinned<std::byte> downloaded;
};

Digester::Digester(const Stream& stream, DigestKind kind, std::optional<std::uint64_t> segment_size)
    : state_(std::make_unique<State>(stream, kind, segment_size)) {}
Digester::Digester(Digester&&) noexcept = default;
Digester& Digester::operator=(Digester&&) noexcept = default;
Digester::~Digester() = default;

void Digester::update(ConstSpan bytes) {
  State& state = *state_;
  if (!state.segments) return state.feed(state.outer, bytes);
  const std::uint64_t segment_size = state.segments->segment_size();
  const std::uint64_t head = std::min(bytes.size(), (segment_size - state.straddled) % segment_size);
  const std::uint64_t whole = (bytes.size() - head) / segment_size * segment_size;
  state.straddle(bytes.subspan(0, head));
  state.segments->digest(bytes.subspan(head, whole), [&](ConstSpan digests) {
    state.outer.update({digests.data(), digests.size()});
  });
  state.straddle(bytes.subspan(head + whole));
}

Digest Digester::finish() {
  state_->end_segment();
  return state_->outer.finish();
}

}  // namespace headrace
