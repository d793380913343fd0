// Stands in for this folder in a build without CUDA, where no CUDA device can be opened to reach it.

#include <exception>

#include "digests/untuned.hpp"

namespace headrace::bench {

void md5_segments(Layout /*layout*/, ConstSpan /*bytes*/, std::uint64_t /*segment_size*/, Span /*digests*/,
                  const Stream& /*stream*/) {
  std::terminate();
}
void md5_windows(ConstSpan /*bytes*/, Span /*digests*/, const Stream& /*stream*/) { std::terminate(); }

}  // namespace headrace::bench
