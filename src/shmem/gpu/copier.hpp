#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "shmem/gpu/accelerator.hpp"
#include "shmem/memory/segments.hpp"

namespace headrace::shmem {

// Does the calls of the program's threads that touch GPU memory which this process has mapped. They take effect in
// order.
class Copier {
 public:
  Copier(Accelerator& accelerator, const Segments& segments);

  // One end at least is on the device. True if the source is still to be read; the destination is only written by the
  // time of the next `finish`.
  bool copy(Local to, Local from, const Layout& layout);
  void update(void* word, const Atomic& atomic);
  std::uint64_t fetch(void* word, const Atomic& atomic);
  void combine(const Combination& combination);

  void finish() {
    if (queued_.load() != finished_.load()) drain();
  }

 private:
  void drain();
  // These need the mutex.
  Lane& lane();
  std::byte* take_staging(std::uint64_t bytes);
  void stage_in(std::byte* to, const std::byte* from, const Layout& layout);
  void stage_out(std::byte* to, const std::byte* from, const Layout& layout);
  void copy_through_windows(Local to, Local from, std::uint64_t bytes);
  // What is left of the pinned window in which a byte of a host heap lies.
  std::span<std::byte> window_at(const std::byte* address);

  Accelerator& accelerator_;
  const Segments& segments_;
  std::mutex mutex_;
  const Mapping staging_;
  std::uint64_t staged_ = 0;
  std::map<const std::byte*, Mapping> windows_;
  const std::unique_ptr<Lane> lane_;
  std::atomic<std::uint64_t> queued_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
};

}  // namespace headrace::shmem
