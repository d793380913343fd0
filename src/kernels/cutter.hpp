#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "headrace/chunking.hpp"
#include "kernels/backend.hpp"
#include "kernels/hash_queue.hpp"

namespace headrace::kernels {

// Checks the options, and gives the size that no chunk passes.
std::uint64_t largest_chunk(const ChunkerOptions& options);

// Null for fixed chunks.
std::unique_ptr<Scanner> make_scanner(const Stream& stream, const ChunkerOptions& options);

// Cuts and hashes memory that the device's kernels reach, many inputs to a call. Only candidates and digests come back
// from the device; the host applies the size limits while the next slice is being scanned.
class Cutter {
 public:
  Cutter(const Stream& stream, const ChunkerOptions& options);

  // Inputs lie end to end in `bytes` and stop at `ends`, which ascend. Bytes after the last end begin an input that
  // goes on elsewhere. Appends the chunks, with offsets counted from `origin` at the start of `bytes`, and returns how
  // many bytes they cover. The rest, less than the largest chunk, must come again at the front of the next call.
  std::uint64_t cut(ConstSpan bytes, std::span<const std::uint64_t> ends, std::uint64_t origin,
                    std::vector<Chunk>& chunks);

 private:
  // The same, for inputs that can share a scan.
  std::uint64_t cut_together(ConstSpan bytes, std::span<const std::uint64_t> ends, std::uint64_t origin);

  const ChunkerOptions options_;
  const std::uint64_t largest_;
  const Stream stream_;
  std::array<std::unique_ptr<Scanner>, 2> scanners_;  // Null for fixed chunks.
  std::uint64_t position_ = 0;                        // In its input, of the byte that comes next.
  std::vector<Chunk>* chunks_ = nullptr;
  std::size_t hashed_ = 0;
  HashQueue hashes_;
};

}  // namespace headrace::kernels
