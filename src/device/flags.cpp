#include "device/flags.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace headrace::device {

void set_flag(std::uint32_t& flag, std::uint32_t value) {
  std::atomic_ref(flag).store(value, std::memory_order_release);
  ::syscall(SYS_futex, &flag, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void sleep_until_flag(std::uint32_t& flag, std::uint32_t value) {
  while (true) {
    std::uint32_t seen = std::atomic_ref(flag).load(std::memory_order_acquire);
    if (flag_reached(seen, value)) return;
    ::syscall(SYS_futex, &flag, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
  }
}

}  // namespace headrace::device
