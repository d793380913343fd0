#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "base/internal.hpp"

namespace headrace {

// The cores that this process may run on.
HEADRACE_INTERNAL unsigned usable_cores();

// Polls for what no thread can signal, such as a flag that a GPU writes: eagerly at first, then at little cost.
template <class Condition>
void poll_until(const Condition& condition, std::chrono::microseconds eager = std::chrono::microseconds(200)) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (!condition()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited < eager) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(waited < 20ms ? 20us : 500us);
    }
  }
}

// False, and at once, when a stop is requested.
inline bool sleep_unless_stopped(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

// For a few instructions' work between threads that poll anyway, where being put to sleep would cost far more.
class SpinLock {
 public:
  bool try_lock() { return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    if (!try_lock()) poll_until([&] { return try_lock(); });
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

// Threads start when there is first work for them.
class HEADRACE_INTERNAL ThreadPool {
 public:
  explicit ThreadPool(unsigned size) : size_(size) {}
  // Runs what is still queued.
  ~ThreadPool();

  [[nodiscard]] unsigned size() const { return size_; }

  // Tasks start in the order given, and must not throw.
  void submit(std::function<void()> task) { enqueue(std::move(task), false); }

  // Calls body(0) to body(count - 1) ahead of submitted tasks, and throws the first failure. The caller takes part, so
  // calls may nest.
  void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);

 private:
  void enqueue(std::function<void()> task, bool urgent);
  void work();

  const unsigned size_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
  std::size_t idle_ = 0;
  bool closing_ = false;
};

// Background tasks that end together. The first failure sticks: tasks not yet started are dropped, and `run` and `wait`
// throw it.
class TaskGroup {
 public:
  TaskGroup(ThreadPool& pool, std::size_t most_pending) : pool_(pool), most_pending_(most_pending) {}
  ~TaskGroup() { cancel(); }

  // Blocks while `most_pending` tasks have not ended.
  void run(std::function<void()> task);
  void wait();
  // Drops the tasks that have not started and waits for the rest. The group is of no further use.
  void cancel() noexcept;

 private:
  ThreadPool& pool_;
  const std::size_t most_pending_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::size_t pending_ = 0;
  bool dropping_ = false;
  std::exception_ptr failure_;
};

}  // namespace headrace
