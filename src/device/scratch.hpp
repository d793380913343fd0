#pragma once

#include <exception>
#include <memory>
#include <type_traits>

#include "device/backend.hpp"

namespace headrace::device {

// An uninitialised array from the device's pinned pool. Let the work that uses it end before it is destroyed.
template <class T>
class Pinned {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Pinned() = default;
  Pinned(const Device& device, std::size_t size)
      : memory_(device.backend().allocate_pinned(size * sizeof(T))), size_(size) {}

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.get()); }
  [[nodiscard]] std::size_t size() const { return size_; }
  T& operator[](std::size_t index) const { return data()[index]; }
  [[nodiscard]] Span span() const { return {memory_.get(), size_ * sizeof(T), Memory::host}; }

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t size_ = 0;
};

// Makes a Pinned or a Buffer hold at least `size` elements. Its contents are lost when it grows.
template <class Array>
void ensure_size(Array& array, const Device& device, std::size_t size) {
  if (array.size() >= size) return;
  array = {};
  array = Array(device, size + size / 8);
}

// For destructors: waits until the stream no longer uses memory that is about to go. A failure stays on the stream.
inline void settle(const Stream& stream) noexcept {
  try {
    stream.synchronize();
  } catch (...) {
  }
}

// Keeps an exception from leaving a call while the stream still reads the caller's memory.
class SettleOnFailure {
 public:
  explicit SettleOnFailure(const Stream& stream) : stream_(stream) {}
  ~SettleOnFailure() {
    if (std::uncaught_exceptions() > exceptions_) settle(stream_);
  }

 private:
  const Stream& stream_;
  const int exceptions_ = std::uncaught_exceptions();
};

}  // namespace headrace::device
