#pragma once

#include <cstdint>
#include <vector>

#include "base/sizes.hpp"
#include "device/scratch.hpp"

namespace headrace::kernels {

// What rounds of staging reuse. Each half is allocated when it is first needed.
struct StagingMemory {
  struct Half {
    device::Pinned<std::byte> pinned;
    Buffer on_device;
  };

  Half inputs;
  Half outputs;
};

// One round of work on spans that a device's kernels may not reach: place the spans, upload, queue kernels, finish.
// However many spans there are, the link carries one copy each way.
class Staging {
 public:
  // For inputs, and as much for outputs. A span that does not fit takes device memory of its own for the round.
  static constexpr std::uint64_t kRoom = 16 * kMiB;
  // A span takes a whole number of these.
  static constexpr std::uint64_t kUnit = 32;

  Staging(const Stream& stream, StagingMemory& memory);

  // Each gives what kernels should use instead, which is the span itself if they reach it.
  ConstSpan input(ConstSpan span);
  Span output(Span span);

  // The room that a span would take.
  [[nodiscard]] std::uint64_t cost(ConstSpan span) const { return reaches(span) ? 0 : round_up(span.size(), kUnit); }
  [[nodiscard]] bool has_room(std::uint64_t input_cost, std::uint64_t output_cost) const {
    return own_buffers_.empty() && inputs_.used + input_cost <= kRoom && outputs_.used + output_cost <= kRoom;
  }

  void upload();
  // Waits for the stream, and delivers the outputs.
  void finish();

 private:
  struct Copy {
    Span to;
    ConstSpan from;
  };

  struct Direction {
    StagingMemory::Half& memory;
    std::uint64_t used = 0;
    std::vector<Copy> by_threads;  // To or from the pinned memory.
    std::vector<Copy> by_stream;   // To or from a buffer of its own.
  };

  [[nodiscard]] bool reaches(ConstSpan span) const {
    return span.memory() == Memory::device || shares_host_memory_ || span.empty();
  }
  Span place(Span span, Direction& direction);
  void copy_by_threads(const Direction& direction) const;

  const Stream& stream_;
  const bool shares_host_memory_;
  Direction inputs_;
  Direction outputs_;
  std::vector<Buffer> own_buffers_;
  const device::SettleOnFailure settle_{stream_};  // Last, so that it acts before the buffers go.
};

}  // namespace headrace::kernels
