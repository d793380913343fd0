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
    ConstSpan slice;
    Event arrived;
  };

  void send(ConstSpan bytes, Slot& slot);

  Stream stream_;
  std::array<Slot, 3> slots_;  // One is being gathered, one is on the link, and one is in use.
};

}  // namespace headrace::kernels
