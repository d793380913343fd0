#include "store/state/reserve.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace headrace::store {

std::shared_ptr<const Span> Reserve::take(std::uint64_t least, std::uint64_t wanted) {
  std::unique_lock lock(mutex_);
  if (!idle_.empty() && idle_.rbegin()->first >= least) {
    auto block = idle_.extract(idle_.lower_bound(std::min(wanted, idle_.rbegin()->first)));
    lock.unlock();
    return lend(std::move(block.mapped()), block.key());
  }
  std::uint64_t room = policy_.room(held_);
  if (room < least) {
    // Blocks that are all too small are given up only if that makes room.
    std::uint64_t idle = 0;
    for (const auto& [size, memory] : idle_) idle += size;
    if (idle == 0 || policy_.room(held_ - idle) < least) return nullptr;
    idle_.clear();
    held_ -= idle;
    room = policy_.room(held_);
  }
  // What is free may not be in one piece, and others may take it first.
  for (std::uint64_t size = std::min(wanted, room); size >= least; size /= 2) {
    std::shared_ptr<std::byte> memory;
    if (!succeeds_unless(Errc::out_of_memory, [&] { memory = policy_.allocate(size); })) continue;
    held_ += size;
    lock.unlock();
    return lend(std::move(memory), size);
  }
  return nullptr;
}

std::shared_ptr<const Span> Reserve::lend(std::shared_ptr<std::byte> memory, std::uint64_t size) {
  const auto* span = new Span(memory.get(), size, policy_.memory);
  return {span, [self = shared_from_this(), memory = std::move(memory), size](const Span* returned) mutable {
            delete returned;
            if (!self->policy_.keeps) memory.reset();
            const std::lock_guard lock(self->mutex_);
            if (memory) {
              self->idle_.emplace(size, std::move(memory));
            } else {
              self->held_ -= size;
            }
          }};
}

}  // namespace headrace::store
