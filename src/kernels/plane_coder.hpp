#pragma once

#include <memory>
#include <span>

#include "headrace/device.hpp"
#include "kernels/planes.hpp"

namespace headrace::kernels {

// All addresses are of device memory, at any alignment; multiples of 16 are fastest. A base is null, or as long as the
// chunk.
struct EncodeTask {
  const std::byte* chunk;
  const std::byte* base;
  std::uint32_t size;  // 1 to planes::kLargest, and a multiple of the width.
  std::uint32_t width;
};

struct DecodeTask {
  const std::byte* stored;
  const std::byte* base;  // It may be the chunk.
  std::byte* chunk;
  std::uint32_t stored_size;
  std::uint32_t size;  // At most planes::kLargest.
  // What the first stored byte says, or 0 for bytes that are stored raw.
  std::uint32_t width;
};

// The planes codec on a device, many chunks to a call. Both calls run after the work already on the stream, and wait
// for their own.
class PlaneCoder {
 public:
  static std::unique_ptr<PlaneCoder> make(const Stream& stream, std::size_t most_tasks);
  virtual ~PlaneCoder() = default;

  // Lays the stored bytes end to end in `out`. That and `scratch` are as long as all the chunks. The result is valid
  // until the next call.
  virtual std::span<const planes::Encoded> encode(std::span<const EncodeTask> tasks, Span scratch, Span out) = 0;
  // Damaged input gives wrong bytes, and touches nothing else.
  virtual void decode(std::span<const DecodeTask> tasks) = 0;
};

std::unique_ptr<PlaneCoder> make_host_coder(const Stream& stream);
std::unique_ptr<PlaneCoder> make_cuda_coder(const Stream& stream, std::size_t most_tasks);

}  // namespace headrace::kernels
