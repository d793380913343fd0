#pragma once

#include <optional>

#include "headrace/digests.hpp"
#include "kernels/uploader.hpp"

namespace headrace::digests {

// Throws unless `digests` has exactly the room for `count` of them.
void check_room(DigestKind kind, std::uint64_t count, Span digests);

// digest_segments, keeping its scratch memory from call to call.
class Segments {
 public:
  Segments(Stream stream, DigestKind kind, std::uint64_t segment_size);

  [[nodiscard]] std::uint64_t segment_size() const { return segment_size_; }

  void digest(ConstSpan bytes, Span digests);
  // Hands the digests over in order, in host memory and some at a time.
  void digest(ConstSpan bytes, const std::function<void(ConstSpan)>& consume);

 private:
  // Calls `visit` with runs of whole segments that the device's kernels reach.
  void in_reach(ConstSpan bytes, const std::function<void(ConstSpan)>& visit);
  // A run has few enough segments for scratch memory to hold their digests.
  void in_runs(ConstSpan bytes, const std::function<void(ConstSpan)>& visit) const;
  void digest_reached(ConstSpan bytes, Span digests);
  [[nodiscard]] std::uint64_t room_for(ConstSpan bytes) const;

  Stream stream_;
  DigestKind kind_;
  std::uint64_t segment_size_;
  std::optional<kernels::Uploader> uploader_;
  Buffer on_device_;
  device::Pinned<std::byte> on_host_;
};

}  // namespace headrace::digests
