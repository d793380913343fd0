#include "device/backend.hpp"

#include <algorithm>
#include <utility>

#include "base/trace.hpp"

namespace headrace::device {
namespace {

constexpr unsigned kMostDefaultThreads = 32;

}  // namespace

Backend::Backend(Kind kind, std::string name, std::uint64_t capacity, const DeviceOptions& options)
    : PinnedPool(std::move(name), options.pinned_bytes),
      kind_(kind),
      memory_{options.memory_bytes != 0 ? options.memory_bytes : capacity},
      workers_(options.threads != 0 ? options.threads : std::min(usable_cores(), kMostDefaultThreads)) {}

std::shared_ptr<std::byte> Backend::obtain(std::uint64_t size, bool borrowed) {
  const TraceScope trace("allocate", size);
  memory_.spend(size, "device", name());
  std::byte* memory = nullptr;
  try {
    memory = borrowed ? take_borrowed(size) : take_memory(size);
  } catch (...) {
    memory_.used -= size;
    throw;
  }
  return {memory, [this, self = shared_from_this(), size, borrowed](std::byte* freed) {
            borrowed ? give_borrowed(freed, size) : give_memory(freed, size);
            memory_.used -= size;
          }};
}

}  // namespace headrace::device
