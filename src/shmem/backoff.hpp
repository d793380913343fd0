#pragma once

#include <chrono>
#include <thread>

namespace headrace::shmem {

// The pauses of a loop that polls. It spins for about as long as a neighbour takes to answer, then offers its core to
// other threads, and sleeps once the wait is so long that waking late matters little.
class Backoff {
 public:
  [[nodiscard]] bool eager() const { return !sleeping_; }
  void reset() { *this = {}; }

  void pause() {
    using namespace std::chrono_literals;
    if (++polls_ < kSpins) return;
    const auto now = std::chrono::steady_clock::now();
    if (polls_ == kSpins) start_ = now;
    sleeping_ = now - start_ > 3ms;
    if (sleeping_) {
      std::this_thread::sleep_for(now - start_ < 50ms ? 20us : 500us);
    } else if (now - start_ > 500ns) {
      std::this_thread::yield();
    }
  }

 private:
  static constexpr std::uint64_t kSpins = 8;

  std::uint64_t polls_ = 0;
  std::chrono::steady_clock::time_point start_;
  bool sleeping_ = false;
};

}  // namespace headrace::shmem
