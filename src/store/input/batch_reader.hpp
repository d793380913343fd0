#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/recycler.hpp"
#include "transfer/extents.hpp"

namespace headrace::store {

// A run of a file's bytes that is cut and hashed on its own.
struct Input {
  std::size_t id = 0;  // The caller's own.
  transfer::Extent extent;
};

// Gives the inputs in turn, then nothing.
using InputSource = std::function<std::optional<Input>()>;

// As much of one input as lies in one batch. All but an input's last piece are multiples of blake3::kSubtree.
struct Piece : Input {
  bool first = false;
  bool last = false;
  // The bytes of this piece mean nothing, and the input may end early.
  std::optional<Error> failure;
};

struct Batch {
  std::shared_ptr<Buffer> buffer;  // It is filled again once every copy of this handle has gone.
  std::uint64_t headroom = 0;      // Free bytes before the pieces, which lie end to end.
  std::uint64_t size = 0;
  std::vector<Piece> pieces;

  [[nodiscard]] Span bytes() const { return buffer->span().subspan(headroom, size); }
};

// What all the buffers of a long job hold together.
std::uint64_t most_batched_bytes(bool gpu, unsigned threads);

// The most files that one batch keeps open, and so a good number to open at once.
std::size_t files_in_batch();

// Packs inputs into a few device buffers, reading ahead into all that are free. Small files share a batch, and large
// ones span many.
class BatchReader {
 public:
  // `expected_bytes` only keeps a small job from allocating much.
  BatchReader(const Device& device, InputSource source, std::uint64_t expected_bytes, std::uint64_t headroom = 0);
  ~BatchReader();

  // Nothing at the end. Waits for a buffer if the caller still holds them all.
  std::optional<Batch> next();

 private:
  void pull();
  void queue(std::shared_ptr<Buffer> buffer);

  InputSource source_;
  const std::uint64_t headroom_;
  const std::uint64_t capacity_;
  bool started_ = false;
  std::optional<Piece> unread_;  // What is left of the current input.
  Recycler<Buffer> buffers_;
  std::deque<std::pair<Batch, transfer::ExtentRead>> queued_;
  std::deque<Stream> streams_;  // They take turns.
};

}  // namespace headrace::store
