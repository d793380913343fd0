#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "shmem/gpu/copier.hpp"

namespace headrace::shmem {

// This PE's GPU, if it has one. Nothing starts until something needs it, so a program that keeps to the host pays
// nothing, and one that does not can choose its GPU after shmem_init.
class Gpu {
 public:
  // `accelerator` may be null. `started` is called once a GPU is in use.
  Gpu(Accelerator* accelerator, const Segments& segments, std::function<void()> started);

  // For a buffer that the program gives.
  [[nodiscard]] Local classify(const void* address) const {
    if (!accelerator_ || reinterpret_cast<std::uintptr_t>(address) - stack_start_ < stack_size_) {
      return {address, Locality::pageable};
    }
    const auto place = segments_.place_of(address, 1);
    return {address, place ? segments_.find(place->region)->locality : accelerator_->locality_of(address)};
  }

  // -1 where there is none. This and the next two start it.
  int number();
  Accelerator& accelerator();
  Copier& copier();

  // Completes the copier's work.
  void finish() {
    if (Copier* copier = running_.load(std::memory_order_acquire)) copier->finish();
  }
  // The same, and all that the program has queued.
  void synchronize();

 private:
  Accelerator* const accelerator_;
  const Segments& segments_;
  const std::function<void()> started_;
  // Of the main thread. Asking the driver about an address takes ten times as long as a small put.
  std::uintptr_t stack_start_ = 0;
  std::size_t stack_size_ = 0;
  std::once_flag tried_;
  int number_ = -1;
  std::optional<Copier> copier_;
  std::atomic<Copier*> running_ = nullptr;
};

}  // namespace headrace::shmem
