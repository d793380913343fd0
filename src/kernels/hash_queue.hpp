#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "device/scratch.hpp"
#include "headrace/hashing.hpp"
#include "kernels/backend.hpp"
#include "kernels/blake3_tree.hpp"

namespace headrace::kernels {

// Gathers messages into jobs of a bounded size, runs them on a stream, and hands over their digests in order.
class HashQueue {
 public:
  HashQueue(Stream stream, const std::optional<Blake3Key>& key, std::function<void(const Digest&)> sink);
  ~HashQueue() { device::settle(stream_); }

  // Continues the current message. All parts but the last are multiples of blake3::kSubtree, and the last is empty only
  // when the message is. The bytes stay valid until `drain`.
  void add(const ConstSpan& part, bool last);
  // Starts what has gathered so far.
  void launch();
  void drain();

 private:
  struct Job {
    std::unique_ptr<SubtreeHasher> hasher;
    std::vector<blake3::Subtree> subtrees;
    std::uint32_t leaves = 0;
    // For input that the device's kernels cannot reach.
    device::Pinned<std::byte> gathered;
    Buffer staged;
    std::uint64_t staged_size = 0;
  };

  const std::byte* stage(ConstSpan bytes);
  void collect(Job& job);

  Stream stream_;
  bool shares_host_memory_;
  blake3::Mode mode_;
  std::function<void(const Digest&)> sink_;
  blake3::Joiner joiner_;
  std::uint64_t counter_ = 0;
  bool caught_up_ = false;
  Job filling_;
  Job running_;
};

}  // namespace headrace::kernels
