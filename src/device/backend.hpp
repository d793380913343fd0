#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/threads.hpp"
#include "headrace/device.hpp"

// What a back end implements behind the public Device, Stream and Event.
namespace headrace::device {

class Marker {
 public:
  virtual ~Marker() = default;
  [[nodiscard]] virtual bool done() const = 0;
  virtual void wait() const = 0;
};

class Queue {
 public:
  virtual ~Queue() = default;
  virtual void copy(Span to, ConstSpan from) = 0;
  virtual std::shared_ptr<Marker> record() = 0;
  virtual void wait(const std::shared_ptr<Marker>& marker) = 0;
  // Holds later commands until a word of pinned memory reaches `value`, counting around the wrap. A plain store
  // releases the queue, so no call that the driver could block is needed.
  virtual void wait_flag(std::uint32_t* flag, std::uint32_t value) = 0;
};

inline bool flag_reached(std::uint32_t& flag, std::uint32_t value) {
  return static_cast<std::int32_t>(std::atomic_ref(flag).load(std::memory_order_acquire) - value) >= 0;
}

inline void set_flag(std::uint32_t& flag, std::uint32_t value) {
  std::atomic_ref(flag).store(value, std::memory_order_release);
}

enum class Kind { host, cuda };

class Backend : public std::enable_shared_from_this<Backend> {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  // Host threads for work that keeps a core busy.
  ThreadPool& workers() { return workers_; }

  // Whether host code and kernels can each use the other's memory, so that nothing needs staging.
  [[nodiscard]] virtual bool shares_host_memory() const = 0;
  [[nodiscard]] bool kernels_reach(ConstSpan span) const {
    return span.memory() == Memory::device || shares_host_memory();
  }

  virtual std::shared_ptr<Queue> make_queue() = 0;
  virtual std::shared_ptr<Queue> adopt_queue(void* native) = 0;

  // Both count against their budget in DeviceOptions until the last handle goes.
  std::shared_ptr<std::byte> allocate(std::uint64_t size);
  // Host memory that kernels reach at the same address. Pinning is slow, so blocks are kept for reuse.
  std::shared_ptr<std::byte> allocate_pinned(std::uint64_t size);

 protected:
  Backend(Kind kind, std::string name, std::uint64_t capacity, const DeviceOptions& options);

  // For the destructor of the class that implements give_pinned.
  void drop_idle_pinned() noexcept;

 private:
  virtual std::byte* take_memory(std::uint64_t size) = 0;
  virtual void give_memory(std::byte* memory, std::uint64_t size) noexcept = 0;
  virtual std::byte* take_pinned(std::uint64_t size) = 0;
  virtual void give_pinned(std::byte* memory) noexcept = 0;

  struct Budget {
    // Throws rather than pass the limit.
    void spend(std::uint64_t size, const char* what, const std::string& device);

    const std::uint64_t limit;
    std::atomic<std::uint64_t> used = 0;
  };

  const Kind kind_;
  const std::string name_;
  Budget memory_;
  Budget pinned_;
  std::mutex idle_mutex_;
  std::multimap<std::uint64_t, std::byte*> idle_pinned_;
  ThreadPool workers_;
};

// Each is defined in its back end's folder. A build without CUDA finds no GPU.
std::shared_ptr<Backend> open_host(const DeviceOptions& options);
std::shared_ptr<Backend> open_cuda(int index, const DeviceOptions& options);
DeviceInfo describe_host();
// Throws Errc::no_device, with the reason, where there is none.
std::vector<DeviceInfo> describe_gpus();

}  // namespace headrace::device
