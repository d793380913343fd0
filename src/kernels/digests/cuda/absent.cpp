// Stands in for this folder in a build without CUDA, where no CUDA device can be opened to reach it.

#include <exception>

#include "kernels/digests/backend.hpp"

namespace headrace::digests {

void queue_messages_on_cuda(DigestKind /*kind*/, ConstSpan /*messages*/, Span /*digests*/, const Stream& /*stream*/) {
  std::terminate();
}

void queue_segments_on_cuda(DigestKind /*kind*/, ConstSpan /*bytes*/, std::uint64_t /*segment_size*/, Span /*digests*/,
                            const Stream& /*stream*/) {
  std::terminate();
}

}  // namespace headrace::digests
