#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "headrace/device.hpp"

namespace headrace::store {

// Memory of one kind for the copies of pending saves, under a budget. Any thread may call.
class Reserve : public std::enable_shared_from_this<Reserve> {
 public:
  struct Policy {
    Memory memory;
    std::function<std::shared_ptr<std::byte>(std::uint64_t size)> allocate;
    // How much more may be allocated now, when `held` has been.
    std::function<std::uint64_t(std::uint64_t held)> room;
    // Whether a block that comes back waits for the next save.
    bool keeps;
  };

  explicit Reserve(Policy policy) : policy_(std::move(policy)) {}

  // A block of at least `least` bytes, as near to `wanted` as can be, that comes back with its last handle. Null where
  // there is none.
  std::shared_ptr<const Span> take(std::uint64_t least, std::uint64_t wanted);

 private:
  std::shared_ptr<const Span> lend(std::shared_ptr<std::byte> memory, std::uint64_t size);

  const Policy policy_;
  std::mutex mutex_;
  std::multimap<std::uint64_t, std::shared_ptr<std::byte>> idle_;
  std::uint64_t held_ = 0;
};

}  // namespace headrace::store
