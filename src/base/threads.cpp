#include "base/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <system_error>
#include <utility>

#include "base/error.hpp"

namespace headrace {
namespace {

// Shared with helpers that may only start after the loop has ended; those find no index left and never touch `body`.
struct Loop {
  Loop(std::size_t count, const std::function<void(std::size_t)>& body) : count(count), body(body), left(count) {}

  void take_part() {
    std::size_t taken = 0;
    for (std::size_t index = next++; index < count; index = next++, ++taken) {
      try {
        if (!failed) body(index);
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    }
    const std::lock_guard lock(mutex);
    left -= taken;
    if (left == 0) ended.notify_one();
  }

  const std::size_t count;
  const std::function<void(std::size_t)>& body;
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  std::mutex mutex;
  std::condition_variable ended;
  std::size_t left;
};

}  // namespace

unsigned usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::enqueue(std::function<void()> task, bool urgent) {
  {
    const std::lock_guard lock(mutex_);
    if (idle_ <= tasks_.size() && threads_.size() < size_) {
      try {
        threads_.emplace_back([this] { work(); });
      } catch (const std::system_error& error) {
        // Fewer threads are only slower.
        if (threads_.empty()) fail(Errc::out_of_memory, "start a thread: {}", error.what());
      }
    }
    tasks_.insert(urgent ? tasks_.begin() : tasks_.end(), std::move(task));
  }
  wake_.notify_one();
}

void ThreadPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    wake_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    --idle_;
    if (tasks_.empty()) return;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
  }
}

void ThreadPool::parallel_for(std::size_t count, const std::function<void(std::size_t)>& body) {
  const auto loop = std::make_shared<Loop>(count, body);
  try {
    for (std::size_t i = 1; i < std::min<std::size_t>(count, size_); ++i) enqueue([loop] { loop->take_part(); }, true);
  } catch (const std::exception&) {
    // The caller can do all the work alone, and must not leave while a helper uses `body`.
  }
  loop->take_part();
  std::unique_lock lock(loop->mutex);
  loop->ended.wait(lock, [&] { return loop->left == 0; });
  if (loop->failure) std::rethrow_exception(std::exchange(loop->failure, nullptr));
}

void TaskGroup::cancel() noexcept {
  std::unique_lock lock(mutex_);
  dropping_ = true;
  ended_.wait(lock, [&] { return pending_ == 0; });
}

void TaskGroup::run(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return failure_ || pending_ < most_pending_; });
  if (failure_) std::rethrow_exception(failure_);
  pool_.submit([this, task = std::move(task)]() mutable {
    std::unique_lock lock(mutex_);
    const bool dropped = dropping_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      if (!dropped) task();
    } catch (...) {
      failure = std::current_exception();
    }
    // What the task holds may refer to the group's owner, which is free to go once the count falls.
    task = nullptr;
    lock.lock();
    if (failure && !failure_) failure_ = failure;
    dropping_ = dropping_ || failure;
    failure = nullptr;
    --pending_;
    ended_.notify_all();
  });
  ++pending_;
}

void TaskGroup::wait() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return pending_ == 0; });
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace headrace
