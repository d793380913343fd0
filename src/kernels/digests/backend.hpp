#pragma once

#include <cstdint>

#include "headrace/digests.hpp"

// What a back end implements. Each function queues work and returns. The spans are memory that its kernels reach.
namespace headrace::digests {

struct Message {
  const std::byte* data;
  std::uint64_t size;
};

// `messages` holds at least one Message, and stays as it is until the work has run.
void queue_messages_on_host(DigestKind kind, ConstSpan messages, Span digests, const Stream& stream);
void queue_messages_on_cuda(DigestKind kind, ConstSpan messages, Span digests, const Stream& stream);

// There is at least one segment.
void queue_segments_on_host(DigestKind kind, ConstSpan bytes, std::uint64_t segment_size, Span digests,
                            const Stream& stream);
void queue_segments_on_cuda(DigestKind kind, ConstSpan bytes, std::uint64_t segment_size, Span digests,
                            const Stream& stream);

}  // namespace headrace::digests
