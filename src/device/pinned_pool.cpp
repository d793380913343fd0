#include "device/pinned_pool.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/trace.hpp"
#include "headrace/text.hpp"

namespace headrace::device {
namespace {

// Eight sizes to each doubling: blocks fit later requests, and waste at most an eighth.
std::uint64_t size_class(std::uint64_t size) {
  return round_up(std::max<std::uint64_t>(size, 1), std::max(4 * kKiB, std::bit_floor(size) / 8));
}

}  // namespace

void Budget::spend(std::uint64_t size, const char* what, const std::string& device) {
  std::uint64_t before = used;
  do {
    if (size > limit - before) {
      fail(Errc::out_of_memory, "allocate {} of {} memory on {}: {} of the {} allowed are in use", format_size(size),
           what, device, format_size(before), format_size(limit));
    }
  } while (!used.compare_exchange_weak(before, before + size));
}

std::shared_ptr<std::byte> PinnedPool::allocate_pinned(std::uint64_t size) {
  size = size_class(size);
  std::byte* memory = nullptr;
  {
    const std::lock_guard lock(idle_mutex_);
    if (auto idle = idle_pinned_.extract(size)) memory = idle.mapped();
  }
  if (memory == nullptr) {
    const TraceScope trace("pin", size);
    if (size > pinned_.limit - pinned_.used) drop_idle_pinned();
    pinned_.spend(size, "pinned", name_);
    try {
      memory = take_pinned(size);
    } catch (...) {
      pinned_.used -= size;
      throw;
    }
  }
  return {memory, [self = shared_from_this(), size](std::byte* freed) {
            const std::lock_guard lock(self->idle_mutex_);
            self->idle_pinned_.emplace(size, freed);
          }};
}

std::shared_ptr<std::byte> PinnedPool::pin_apart(std::uint64_t size) {
  const TraceScope trace("pin", size);
  return {take_pinned(size), [self = shared_from_this()](std::byte* freed) { self->give_pinned(freed); }};
}

void PinnedPool::drop_idle_pinned() noexcept {
  std::unique_lock lock(idle_mutex_);
  const auto idle = std::exchange(idle_pinned_, {});
  lock.unlock();
  for (const auto& [size, memory] : idle) {
    give_pinned(memory);
    pinned_.used -= size;
  }
}

}  // namespace headrace::device
