#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "headrace/error.hpp"
#include "headrace/export.hpp"

namespace headrace {

enum class Memory { host, device };

// A view of bytes that knows where they live.
template <class Byte>
class BasicSpan {
 public:
  BasicSpan() = default;
  BasicSpan(std::conditional_t<std::is_const_v<Byte>, const void*, void*> data, std::uint64_t size, Memory memory)
      : data_(static_cast<Byte*>(data)), size_(size), memory_(memory) {}

  // A Span converts to a ConstSpan.
  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Byte>>>
  BasicSpan(BasicSpan<Other> other) : BasicSpan(other.data(), other.size(), other.memory()) {}

  [[nodiscard]] Byte* data() const { return data_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Memory memory() const { return memory_; }

  [[nodiscard]] BasicSpan subspan(std::uint64_t offset, std::uint64_t size) const {
    if (offset > size_ || size > size_ - offset) throw Error(Errc::invalid_argument, "subspan: range outside the span");
    return {data_ + offset, size, memory_};
  }
  [[nodiscard]] BasicSpan subspan(std::uint64_t offset) const { return subspan(offset, size_ - offset); }

 private:
  Byte* data_ = nullptr;
  std::uint64_t size_ = 0;
  Memory memory_ = Memory::host;
};

using Span = BasicSpan<std::byte>;
using ConstSpan = BasicSpan<const std::byte>;

namespace device {
class Backend;
struct Extensions;
class Marker;
class Queue;
}  // namespace device

struct DeviceOptions {
  // Host threads that compute; as many again may wait for files. 0 is HEADRACE_THREADS, or else one for each
  // usable core, up to 32.
  unsigned threads = 0;
  // Device memory that Headrace may hold at once. 0 is all that the device has.
  std::uint64_t memory_bytes = 0;
  // Pinned host memory that Headrace may hold at once, in use or kept for reuse. Checkpoints have a budget besides.
  std::uint64_t pinned_bytes = std::uint64_t{1} << 30;
};

// A GPU, or the host's cores behind the same asynchronous interface. Copies share one device, from any thread. The
// last of them to go waits for the transfers that are pending.
class HEADRACE_API Device {
 public:
  // `name` is "cpu", "cuda" or "cuda:N". Throws Errc::no_device rather than fall back.
  static Device open(std::string_view name, const DeviceOptions& options = {});

  explicit Device(std::shared_ptr<device::Backend> backend);

  // "cpu" or "cuda:N".
  [[nodiscard]] const std::string& name() const;

  // For the library's own layers; the types are not public.
  [[nodiscard]] device::Backend& backend() const { return *backend_; }
  [[nodiscard]] device::Extensions& extensions() const { return *extensions_; }

 private:
  std::shared_ptr<device::Backend> backend_;
  std::shared_ptr<device::Extensions> extensions_;
};

struct DeviceInfo {
  std::string name;   // For Device::open.
  std::string model;  // For people.
  std::uint64_t memory_bytes = 0;
};

struct DeviceList {
  std::vector<DeviceInfo> devices;  // "cpu" first.
  std::string why_no_gpu;           // Empty when there is one.
};

HEADRACE_API DeviceList list_devices();

// Uninitialised device memory. Let the work that uses it end before it is destroyed.
class HEADRACE_API Buffer {
 public:
  Buffer() = default;
  Buffer(const Device& device, std::uint64_t size);

  [[nodiscard]] std::uint64_t size() const { return memory_ ? size_ : 0; }
  [[nodiscard]] Span span() const { return {memory_.get(), size(), Memory::device}; }

  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&&) noexcept = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() = default;

 private:
  std::shared_ptr<std::byte> memory_;
  std::uint64_t size_ = 0;
};

// A point in a stream. A default-constructed event has already happened.
class HEADRACE_API Event {
 public:
  Event() = default;

  // Both throw the failure, if any, of the work before the event.
  [[nodiscard]] bool done() const;
  void wait() const;

 private:
  friend class Stream;
  std::shared_ptr<device::Marker> marker_;
};

// Commands that run in order, after the calls that queue them return. Copies share one queue. The first failure sticks:
// later commands are dropped, and every wait throws it.
class HEADRACE_API Stream {
 public:
  explicit Stream(Device device);

  // Queues on the caller's own cudaStream_t, which must outlive the result.
  static Stream from_cuda(Device device, void* cuda_stream);

  // The spans have one size and do not overlap. Both stay valid until the copy has run.
  void copy(Span to, ConstSpan from) const;
  [[nodiscard]] Event record() const;
  // Holds later commands, not the caller, until `event` of a stream on the same kind of device has happened.
  void wait(const Event& event) const;
  void synchronize() const;

  [[nodiscard]] const Device& device() const { return device_; }

  // For the library's own layers; the type is not public.
  [[nodiscard]] device::Queue& queue() const { return *queue_; }

 private:
  Stream(Device device, std::shared_ptr<device::Queue> queue);

  Device device_;
  std::shared_ptr<device::Queue> queue_;
};

}  // namespace headrace
