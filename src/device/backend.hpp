#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/threads.hpp"
#include "device/arena.hpp"
#include "device/flags.hpp"
#include "device/pinned_pool.hpp"
#include "headrace/device.hpp"

// What a back end implements behind the public Device, Stream and Event.
namespace headrace::device {

class Marker {
 public:
  virtual ~Marker() = default;
  [[nodiscard]] virtual bool done() const = 0;
  virtual void wait() const = 0;
};

// Rows of equal length, each a pitch after the last.
struct Rows {
  std::uint64_t count;
  std::uint64_t bytes;
  std::uint64_t to_pitch;
  std::uint64_t from_pitch;
};

class Queue {
 public:
  virtual ~Queue() = default;
  virtual void copy(Span to, ConstSpan from) = 0;
  // The spans reach from the first row to the end of the last.
  virtual void copy_rows(Span to, ConstSpan from, const Rows& rows) {
    for (std::uint64_t row = 0; row < rows.count; ++row) {
      copy(to.subspan(row * rows.to_pitch, rows.bytes), from.subspan(row * rows.from_pitch, rows.bytes));
    }
  }
  virtual std::shared_ptr<Marker> record() = 0;
  virtual void wait(const std::shared_ptr<Marker>& marker) = 0;
  // Holds later commands until set_flag brings a word of pinned memory to `value`.
  virtual void wait_flag(std::uint32_t* flag, std::uint32_t value) = 0;
  // Stores to a word of pinned memory, once all that earlier commands wrote can be seen by the host.
  virtual void write_flag(std::uint32_t* flag, std::uint32_t value) = 0;
  // The same for every handle of one queue, and never that of another queue.
  [[nodiscard]] virtual std::uint64_t identity() const = 0;
  // Whether commands are being recorded to be run later, perhaps many times.
  [[nodiscard]] virtual bool capturing() const { return false; }
};

// What a higher layer keeps with a device. It goes with the last Device handle, so it must hold none.
struct Extensions {
  std::mutex mutex;
  std::shared_ptr<void> transfers;
};

// Names device memory to other processes of this machine.
using SharedHandle = std::array<std::byte, 64>;

struct SharedMemory {
  std::shared_ptr<std::byte> memory;
  SharedHandle handle{};
};

enum class Kind { host, cuda };

class Backend : public PinnedPool {
 public:
  [[nodiscard]] Kind kind() const { return kind_; }
  // Such as "NVIDIA H100 80GB HBM3".
  [[nodiscard]] virtual std::string model() const = 0;
  // Host threads for work that keeps a core busy.
  ThreadPool& workers() { return workers_; }

  // Whether host code and kernels can each use the other's memory, so that nothing needs staging.
  [[nodiscard]] virtual bool shares_host_memory() const = 0;
  [[nodiscard]] bool kernels_reach(ConstSpan span) const {
    return span.memory() == Memory::device || shares_host_memory();
  }
  // False where the device can tell that a span of its memory does not lie within one allocation.
  [[nodiscard]] virtual bool may_hold(ConstSpan span) const = 0;
  // Whether a queue copies this memory at full speed, with no staging.
  [[nodiscard]] virtual bool copies_unaided(ConstSpan span) const { return kernels_reach(span); }

  virtual std::shared_ptr<Queue> make_queue() = 0;
  virtual std::shared_ptr<Queue> adopt_queue(void* native) = 0;

  // Counts against the budget in DeviceOptions until the last handle goes.
  std::shared_ptr<std::byte> allocate(std::uint64_t size) { return obtain(size, false); }

  // The same, but giving it back waits for no other work on the device, so a background thread may do that.
  std::shared_ptr<std::byte> borrow(std::uint64_t size) { return obtain(size, true); }
  [[nodiscard]] std::uint64_t unspent_budget() const { return memory_.limit - memory_.used; }
  // What could be allocated now, as far as can be told.
  [[nodiscard]] std::uint64_t spare_memory() const { return std::min(unspent_budget(), free_memory()); }

  // Of device memory, which counts against the budget, or of pinned memory, which does not. The device must outlive it.
  virtual std::unique_ptr<Arena> make_arena(std::uint64_t capacity, Memory memory) = 0;
  // Lets the queues of a device of the same kind copy from an arena of this one's memory, before it has grown. False
  // where they cannot.
  virtual bool open_to_peer(Arena& /*arena*/, const Backend& /*peer*/) { return true; }

  // Memory that the kernels of other processes can reach, and the way to reach theirs. Each gives nothing where the
  // device cannot. The others must let go of it before its owner does.
  virtual std::optional<SharedMemory> allocate_shared(std::uint64_t /*size*/) { return std::nullopt; }
  virtual std::shared_ptr<std::byte> map_shared(const SharedHandle& /*handle*/) { return nullptr; }

 protected:
  Backend(Kind kind, std::string name, std::uint64_t capacity, const DeviceOptions& options);

  Budget& budget() { return memory_; }

 private:
  virtual std::byte* take_memory(std::uint64_t size) = 0;
  virtual void give_memory(std::byte* memory, std::uint64_t size) noexcept = 0;
  virtual std::byte* take_borrowed(std::uint64_t size) { return take_memory(size); }
  virtual void give_borrowed(std::byte* memory, std::uint64_t size) noexcept { give_memory(memory, size); }
  [[nodiscard]] virtual std::uint64_t free_memory() const = 0;

  std::shared_ptr<std::byte> obtain(std::uint64_t size, bool borrowed);

  const Kind kind_;
  Budget memory_;
  ThreadPool workers_;
};

// Each is defined in its back end's folder. A build without CUDA finds no GPU.
std::shared_ptr<Backend> open_host(const DeviceOptions& options);
std::shared_ptr<Backend> open_cuda(int index, const DeviceOptions& options);
DeviceInfo describe_host();
// Throws Errc::no_device, with the reason, where there is none.
std::vector<DeviceInfo> describe_gpus();

}  // namespace headrace::device
