#include "device/backend.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "base/trace.hpp"
#include "headrace/text.hpp"

namespace headrace::device {
namespace {

constexpr unsigned kMostDefaultThreads = 32;

// Eight sizes to each doubling: blocks fit later requests, and waste at most an eighth.
std::uint64_t size_class(std::uint64_t size) {
  return round_up(std::max<std::uint64_t>(size, 1), std::max(4 * kKiB, std::bit_floor(size) / 8));
}

}  // namespace

Backend::Backend(Kind kind, std::string name, std::uint64_t capacity, const DeviceOptions& options)
    : kind_(kind),
      name_(std::move(name)),
      memory_{options.memory_bytes != 0 ? options.memory_bytes : capacity},
      pinned_{options.pinned_bytes},
      workers_(options.threads != 0 ? options.threads : std::min(usable_cores(), kMostDefaultThreads)) {}

void Backend::Budget::spend(std::uint64_t size, const char* what, const std::string& device) {
  std::uint64_t before = used;
  do {
    if (size > limit - before) {
      fail(Errc::out_of_memory, "allocate {} of {} memory on {}: {} of the {} allowed are in use", format_size(size),
           what, device, format_size(before), format_size(limit));
    }
  } while (!used.compare_exchange_weak(before, before + size));
}

std::shared_ptr<std::byte> Backend::allocate(std::uint64_t size) {
  const TraceScope trace("allocate", size);
  memory_.spend(size, "device", name_);
  std::byte* memory = nullptr;
  try {
    memory = take_memory(size);
  } catch (...) {
    memory_.used -= size;
    throw;
  }
  return {memory, [self = shared_from_this(), size](std::byte* freed) {
            self->give_memory(freed, size);
            self->memory_.used -= size;
          }};
}

std::shared_ptr<std::byte> Backend::allocate_pinned(std::uint64_t size) {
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

void Backend::drop_idle_pinned() noexcept {
  std::unique_lock lock(idle_mutex_);
  const auto idle = std::exchange(idle_pinned_, {});
  lock.unlock();
  for (const auto& [size, memory] : idle) {
    give_pinned(memory);
    pinned_.used -= size;
  }
}

}  // namespace headrace::device
