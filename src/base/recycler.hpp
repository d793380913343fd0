#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace headrace {

// Lends out at most `limit` objects that are costly to make. Each comes back when its last handle goes, which must be
// before the recycler does.
template <class T>
class Recycler {
 public:
  Recycler(std::size_t limit, std::function<std::unique_ptr<T>()> make) : limit_(limit), make_(std::move(make)) {
    idle_.reserve(limit);
  }

  // Waits while all are lent.
  std::shared_ptr<T> take() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return lent_ < limit_; });
    return lend(lock);
  }

  // Null while all are lent.
  std::shared_ptr<T> try_take() {
    std::unique_lock lock(mutex_);
    return lent_ < limit_ ? lend(lock) : nullptr;
  }

 private:
  std::shared_ptr<T> lend(std::unique_lock<std::mutex>& lock) {
    if (idle_.empty()) idle_.push_back(make_());
    T* object = idle_.back().release();
    idle_.pop_back();
    ++lent_;
    lock.unlock();
    return std::shared_ptr<T>(object, [this](T* returned) {
      const std::lock_guard relock(mutex_);
      idle_.emplace_back(returned);
      --lent_;
      returned_.notify_one();
    });
  }

  const std::size_t limit_;
  const std::function<std::unique_ptr<T>()> make_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<T>> idle_;
  std::size_t lent_ = 0;
};

}  // namespace headrace
