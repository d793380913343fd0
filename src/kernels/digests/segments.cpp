#include "kernels/digests/segments.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "kernels/digests/backend.hpp"

namespace headrace {
namespace digests {

// Enough to fill a GPU several times over.
constexpr std::uint64_t kMostSegments = 1 << 20;

void check_room(DigestKind kind, std::uint64_t count, Span digests) {
  if (digests.size() == count * digest_size(kind)) return;
  fail(Errc::invalid_argument, "{} digests of {} bytes: their span must have {} bytes, not {}", count,
       digest_size(kind), count * digest_size(kind), digests.size());
}

Segments::Segments(Stream stream, DigestKind kind, std::uint64_t segment_size)
    : stream_(std::move(stream)), kind_(kind), segment_size_(segment_size) {
  if (segment_size < 1 || segment_size > kGiB) {
    fail(Errc::invalid_argument, "segments of {} bytes: the size must be from 1 byte to 1 GiB", segment_size);
  }
}

void Segments::digest(ConstSpan bytes, Span digests) {
  check_room(kind_, divide_up(bytes.size(), segment_size_), digests);
  in_reach(bytes, [&](ConstSpan run) {
    digest_reached(run, digests.subspan(0, room_for(run)));
    digests = digests.subspan(room_for(run));
  });
}

void Segments::digest(ConstSpan bytes, const std::function<void(ConstSpan)>& consume) {
  in_reach(bytes, [&](ConstSpan run) {
    device::ensure_size(on_host_, stream_.device(), room_for(run));
    const Span digests = on_host_.span().subspan(0, room_for(run));
    digest_reached(run, digests);
    consume(digests);
  });
}

void Segments::in_reach(ConstSpan bytes, const std::function<void(ConstSpan)>& visit) {
  const device::SettleOnFailure settle(stream_);
  if (stream_.device().backend().kernels_reach(bytes)) return in_runs(bytes, visit);
  stream_.synchronize();
  if (!uploader_) uploader_.emplace(stream_.device());
  uploader_->in_slices(bytes, segment_size_, [&](ConstSpan slice) { in_runs(slice, visit); });
}

void Segments::in_runs(ConstSpan bytes, const std::function<void(ConstSpan)>& visit) const {
  const std::uint64_t most = kMostSegments * segment_size_;
  for (std::uint64_t offset = 0; offset < bytes.size(); offset += most) {
    visit(bytes.subspan(offset, std::min(most, bytes.size() - offset)));
  }
}

void Segments::digest_reached(ConstSpan bytes, Span digests) {
  const device::Backend& backend = stream_.device().backend();
  const auto queue = backend.kind() == device::Kind::cuda ? queue_segments_on_cuda : queue_segments_on_host;
  if (backend.kernels_reach(digests)) {
    queue(kind_, bytes, segment_size_, digests, stream_);
  } else {
    device::ensure_size(on_device_, stream_.device(), digests.size());
    const Span staged = on_device_.span().subspan(0, digests.size());
    queue(kind_, bytes, segment_size_, staged, stream_);
    stream_.copy(digests, staged);
  }
  stream_.synchronize();
}

std::uint64_t Segments::room_for(ConstSpan bytes) const {
  return divide_up(bytes.size(), segment_size_) * digest_size(kind_);
}

}  // namespace digests

void digest_segments(DigestKind kind, ConstSpan bytes, std::uint64_t segment_size, Span digests, const Stream& stream) {
  digests::Segments(stream, kind, segment_size).digest(bytes, digests);
}

}  // namespace headrace
