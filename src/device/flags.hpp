#pragma once

#include <atomic>
#include <cstdint>

// Words of pinned memory through which host threads and queues signal each other. They count up, around the wrap.
namespace headrace::device {

inline bool flag_reached(std::uint32_t& flag, std::uint32_t value) {
  return static_cast<std::int32_t>(std::atomic_ref(flag).load(std::memory_order_acquire) - value) >= 0;
}

// Makes no call that a GPU's driver could block.
void set_flag(std::uint32_t& flag, std::uint32_t value);
// Sleeps until set_flag brings the flag to `value`. A GPU's store would not wake it.
void sleep_until_flag(std::uint32_t& flag, std::uint32_t value);

}  // namespace headrace::device
