#include "device/backend.hpp"

#include <algorithm>
#include <utility>

#include "base/trace.hpp"
#include "device/defaults.hpp"

namespace headrace::device {

Backend::Backend(Kind kind, std::string name, std::uint64_t capacity, const DeviceOptions& options)
    : PinnedPool(std::move(name), options.pinned_bytes),
      kind_(kind),
      memory_{options.memory_bytes != 0 ? options.memory_bytes : capacity},
      workers_(thread_count(options.threads)) {}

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
