#pragma once

#include <array>
#include <functional>

#include "device/scratch.hpp"

namespace headrace::kernels {

// Brings host memory to a device in slices, on a stream of its own, so that the link stays busy while the caller works.
class Uploader {
 public:
  explicit Uploader(const Device& device) : stream_(device) {}

  // Calls `consume` with each slice in turn, which must have finished with it when it returns. All slices but the last
  // are multiples of `unit`. Nothing may still be writing `bytes`.
  void in_slices(ConstSpan bytes, std::uint64_t unit, const std::function<void(ConstSpan)>& consume);

 private:
  struct Slot {
    device::Pinned<std::byte> gathered;  // For pageable memory, which the driver would copy with a single thread.
    Buffer buffer;
  };

  // Gives the event of its arrival in the slot's buffer.
  Event send(ConstSpan bytes, Slot& slot);

  Stream stream_;
  // One is in use and one is on the link. Two are being gathered, so that no thread waits for the slowest.
  std::array<Slot, 4> slots_;
};

}  // namespace headrace::kernels
