#include "shmem/gpu/gpu.hpp"

#include <pthread.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace headrace::shmem {

Gpu::Gpu(Accelerator* accelerator, const Segments& segments, std::function<void()> started)
    : accelerator_(accelerator), segments_(segments), started_(std::move(started)) {
  pthread_attr_t attributes;
  if (::gettid() != ::getpid() || ::pthread_getattr_np(::pthread_self(), &attributes) != 0) return;
  void* lowest = nullptr;
  std::size_t size = 0;
  ::pthread_attr_getstack(&attributes, &lowest, &size);
  ::pthread_attr_destroy(&attributes);
  // A stack without a limit is said to reach down to the last mapping, and others may yet be made in between.
  stack_size_ = std::min<std::size_t>(size, 8 * kMiB);
  stack_start_ = reinterpret_cast<std::uintptr_t>(lowest) + size - stack_size_;
}

int Gpu::number() {
  std::call_once(tried_, [&] {
    if (accelerator_) number_ = accelerator_->start();
    if (number_ < 0) return;
    running_.store(&copier_.emplace(*accelerator_, segments_), std::memory_order_release);
    started_();
  });
  return number_;
}

Accelerator& Gpu::accelerator() {
  if (number() < 0) fail(Errc::no_device, "there is no GPU");
  return *accelerator_;
}

Copier& Gpu::copier() {
  if (running_.load(std::memory_order_acquire) == nullptr) accelerator();
  return *copier_;
}

void Gpu::synchronize() {
  finish();
  if (running_.load(std::memory_order_acquire) != nullptr) accelerator_->synchronize();
}

}  // namespace headrace::shmem
