#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>

#include "headrace/progress.hpp"

namespace headrace {

// Counts a job's bytes from any thread and keeps the promises of Execution::progress. Calls throw what the listener
// throws.
class ProgressMeter {
 public:
  explicit ProgressMeter(std::function<void(const Progress&)> listener) : listener_(std::move(listener)) {}

  // `stage` is a literal.
  void begin(std::string_view stage, std::uint64_t total_bytes = 0) {
    {
      const std::lock_guard lock(mutex_);
      progress_ = {stage, 0, total_bytes};
    }
    advance(0);
  }

  void advance(std::uint64_t bytes) {
    if (!listener_) return;
    const std::lock_guard lock(mutex_);
    progress_.done_bytes += bytes;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_call_) return;
    next_call_ = now + std::chrono::milliseconds(100);
    listener_(progress_);
  }

 private:
  const std::function<void(const Progress&)> listener_;
  std::mutex mutex_;
  Progress progress_;
  std::chrono::steady_clock::time_point next_call_;
};

}  // namespace headrace
