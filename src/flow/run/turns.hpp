#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "headrace/progress.hpp"

namespace headrace::flow {

// A lock that is given in the order in which it was asked for.
class Turns {
 public:
  class Turn {
   public:
    // Calls `progress` ten times a second while it waits. What that throws gives up the place in the queue.
    Turn(Turns& turns, const std::function<void(const Progress&)>& progress) : Turn(turns) {
      const auto first = [&] { return turns.queue_.front() == this; };
      for (std::unique_lock lock(turns.mutex_); !turns.moved_.wait_for(lock, std::chrono::milliseconds(100), first);
           lock.lock()) {
        lock.unlock();
        if (progress) progress({"waiting"});
      }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const std::lock_guard lock(turns_.mutex_);
      turns_.queue_.remove(this);
      turns_.moved_.notify_all();
    }

   private:
    explicit Turn(Turns& turns) : turns_(turns) {
      const std::lock_guard lock(turns.mutex_);
      turns.queue_.push_back(this);
    }

    Turns& turns_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable moved_;
  std::list<const Turn*> queue_;
};

}  // namespace headrace::flow
