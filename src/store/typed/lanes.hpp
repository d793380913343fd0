#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/recycler.hpp"
#include "device/scratch.hpp"
#include "kernels/hash_queue.hpp"
#include "kernels/plane_coder.hpp"

// Typed data goes through a device in batches. One thread takes a batch through all its steps, waiting for each, and
// several such lanes keep the device, the link and the disk busy together.
namespace headrace::store {

// Typed data is cut at multiples of this within each array or shard.
inline constexpr std::uint32_t kTypedChunk = planes::kLargest;
// Of chunks in a batch.
inline constexpr std::uint64_t kChunkAlignment = 16;

class Lane {
 public:
  Lane(const Device& device, std::uint64_t capacity, std::size_t most_chunks);
  ~Lane() { device::settle(stream_); }

  [[nodiscard]] const Stream& stream() const { return stream_; }
  [[nodiscard]] ThreadPool& workers() const { return stream_.device().backend().workers(); }
  [[nodiscard]] kernels::PlaneCoder& coder() const { return *coder_; }

  // Device memory, each as long as a batch.
  [[nodiscard]] Span chunks() const { return part(0); }
  [[nodiscard]] Span bases() const { return part(1); }
  [[nodiscard]] Span stored() const { return part(2); }
  [[nodiscard]] Span scratch() const { return part(3); }
  // For what is fetched. As the host sees it, it outlasts encoding.
  [[nodiscard]] Span inbox() const { return staging_.size() == 0 ? part(4) : stored(); }

  // Where the host reads and writes the bytes of one of those: that memory itself where it can, or else the lane's one
  // pinned buffer.
  [[nodiscard]] Span staging_for(Span memory) const;
  // Both queue a copy, where one is needed, of a range of that memory.
  void upload(Span memory, std::uint64_t offset, std::uint64_t size);
  void download(Span memory, std::uint64_t offset, std::uint64_t size);
  // Across the link.
  void copy(Span to, ConstSpan from);

  // Of chunks in device memory, after the work on the stream. Valid until the next call.
  std::span<const Digest> hash(std::span<const ConstSpan> chunks);

  // Since the last call.
  std::uint64_t take_link_bytes() { return std::exchange(link_bytes_, 0); }

 private:
  [[nodiscard]] Span part(std::uint64_t index) const { return memory_.span().subspan(index * capacity_, capacity_); }

  const Stream stream_;
  const std::uint64_t capacity_;
  const Buffer memory_;
  const device::Pinned<std::byte> staging_;
  const std::unique_ptr<kernels::PlaneCoder> coder_;
  std::vector<Digest> digests_;
  kernels::HashQueue hashes_;
  std::uint64_t link_bytes_ = 0;
};

// All memory is taken, and all kernels are loaded, when this is made. Any thread may call.
class Lanes {
 public:
  // `expected_bytes` only keeps a small job from allocating much.
  explicit Lanes(const Device& device, std::uint64_t expected_bytes = UINT64_MAX);

  [[nodiscard]] const Device& device() const { return device_; }
  // Of a batch.
  [[nodiscard]] std::uint64_t capacity() const { return plan_.capacity; }
  [[nodiscard]] std::size_t most_chunks() const;

  // Starts the batches in order, and throws the first failure once all lanes have come to rest. Gives the bytes that
  // crossed the link.
  std::uint64_t run(std::size_t batches, const std::function<void(std::size_t, Lane&)>& body);

 private:
  struct Plan {
    unsigned count;
    std::uint64_t capacity;
  };

  static Plan plan_for(const Device& device, std::uint64_t expected_bytes);

  const Device device_;
  const Plan plan_;
  Recycler<Lane> lanes_;
  ThreadPool threads_;
};

}  // namespace headrace::store
