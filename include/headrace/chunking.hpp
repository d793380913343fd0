#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "headrace/device.hpp"
#include "headrace/digests.hpp"
#include "headrace/export.hpp"
#include "headrace/hashing.hpp"

namespace headrace {

enum class ChunkerKind {
  gear,    // By content, with Xet's rule: 8 to 128 KiB, and an insertion moves only the cuts near it.
  fixed,   // Faster, but an insertion changes every later chunk.
  window,  // By content, with StoreGPU's rule: the same limits as gear, and several times the work.
};

// A window starts at every multiple of `step` in the input. A chunk may end with one where the low `bits` bits of its
// digest's first four bytes, read little-endian, are zero. Such ends lie `step << bits` bytes apart on average.
struct WindowOptions {
  std::uint32_t size = 20;  // 1 to 8192 bytes.
  // 1 to 8192 bytes. Cuts survive an insertion only if its length is a multiple of this.
  std::uint32_t step = 4;
  std::uint32_t bits = 14;            // 1 to 32.
  DigestKind hash = DigestKind::md5;  // Or sha1.
};

struct ChunkerOptions {
  ChunkerKind kind = ChunkerKind::gear;
  // Of fixed chunks: 512 bytes to 16 MiB.
  std::uint64_t size = 64 << 10;
  WindowOptions window = {};
};

struct Chunk {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Digest hash;  // Xet's chunk hash, a keyed BLAKE3.

  friend bool operator==(const Chunk&, const Chunk&) = default;
};

// Cuts and hashes input that arrives in parts. The chunks do not depend on how it was divided.
class HEADRACE_API Chunker {
 public:
  explicit Chunker(const Stream& stream, const ChunkerOptions& options = {});
  Chunker(Chunker&&) noexcept;
  Chunker& operator=(Chunker&&) noexcept;
  ~Chunker();

  // Runs after the work already queued on the stream, and has finished with `bytes` when it returns. Gives the next
  // chunks in order; the last few are held back for a later call.
  std::vector<Chunk> update(ConstSpan bytes);
  // Ends the input and gives the rest. The next update starts another input at offset 0.
  std::vector<Chunk> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Folds a file's gear chunks, in order, into the hash by which Hugging Face's Xet storage knows it.
class HEADRACE_API XetHasher {
 public:
  void add(const Chunk& chunk);
  // Ends the file. The next chunk starts another.
  Digest finish();

 private:
  // The open group of each level of the tree, leaves first.
  std::vector<std::vector<Chunk>> levels_;
};

}  // namespace headrace
