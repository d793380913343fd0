#pragma once

#include <cstdint>
#include <memory>

#include "headrace/device.hpp"
#include "headrace/export.hpp"

namespace headrace {

// A blocked Bloom filter of 32-byte hashes, such as Digests, in the memory of the stream's device. It does not hash
// them again, so their bits must be evenly spread.
//
// A call runs after the work already queued on the stream, and has finished when it returns. `hashes` lie end to end.
// Spans may be host or device memory, at any alignment.
class HEADRACE_API BloomFilter {
 public:
  // Starts empty. `size` is in bytes: a multiple of 32, up to 32 GiB. Two bytes for each hash let about one absent hash
  // in 760 through.
  BloomFilter(const Stream& stream, std::uint64_t size);
  BloomFilter(BloomFilter&&) noexcept;
  BloomFilter& operator=(BloomFilter&&) noexcept;
  ~BloomFilter();

  void insert(ConstSpan hashes);
  // Writes a byte for each hash: 0 if it was never inserted, 1 if it may have been.
  void query(ConstSpan hashes, Span answers);

  // The filter's whole state, which is the same on every device. Copy from it to save, and to it to load.
  [[nodiscard]] Span bits() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
