#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/internal.hpp"

namespace headrace::device {

struct Budget {
  // Throws rather than pass the limit.
  void spend(std::uint64_t size, const char* what, const std::string& device);

  const std::uint64_t limit;
  std::atomic<std::uint64_t> used = 0;
};

// Host memory that a device reaches by itself. Pinning is slow, so blocks are kept for reuse.
class HEADRACE_INTERNAL PinnedPool : public std::enable_shared_from_this<PinnedPool> {
 public:
  virtual ~PinnedPool() = default;

  // Of the device.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t pinned_limit() const { return pinned_.limit; }

  // Kernels use the same address. The block counts against the limit, and keeps the pool alive, until its last handle
  // goes.
  std::shared_ptr<std::byte> allocate_pinned(std::uint64_t size);
  // For a caller with a budget of its own: the block neither counts against the limit nor is kept.
  std::shared_ptr<std::byte> pin_apart(std::uint64_t size);

 protected:
  PinnedPool(std::string name, std::uint64_t limit) : name_(std::move(name)), pinned_{limit} {}

  // For the destructor of the class that implements give_pinned.
  void drop_idle_pinned() noexcept;

 private:
  virtual std::byte* take_pinned(std::uint64_t size) = 0;
  virtual void give_pinned(std::byte* memory) noexcept = 0;

  const std::string name_;
  Budget pinned_;
  std::mutex idle_mutex_;
  std::multimap<std::uint64_t, std::byte*> idle_pinned_;
};

}  // namespace headrace::device
