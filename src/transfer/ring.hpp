#pragma once

#include <atomic>
#include <memory>

#include "base/threads.hpp"
#include "device/scratch.hpp"
#include "transfer/drain.hpp"
#include "transfer/job.hpp"

namespace headrace::transfer {

// Pinned slots between file threads and a stream. Each side waits for the other only through flags in that memory.
class Ring {
 public:
  Ring(Stream stream, unsigned threads);
  // Waits for the stream.
  ~Ring();

  void queue(const std::shared_ptr<Job>& job, Span into);

 private:
  void fill(Job& job, const Drain& drain, std::uint64_t piece);

  Stream stream_;
  const std::uint32_t slot_count_;
  device::Pinned<std::byte> slots_;
  device::Pinned<SlotFlags> flags_;
  Buffer tickets_;
  std::uint32_t next_number_;
  // After a failure to queue, the two sides no longer agree on the numbers.
  bool broken_ = false;
  std::atomic<bool> closing_ = false;
  ThreadPool threads_;
};

}  // namespace headrace::transfer
