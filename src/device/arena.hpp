#pragma once

#include <cstdint>

#include "headrace/device.hpp"

namespace headrace::device {

// A range of addresses that is set aside at once, and backed with memory only as far as is asked. So it can grow
// without moving what it holds, and without ever needing the old and the new size together.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  virtual ~Arena() = default;

  // The part that is backed.
  [[nodiscard]] virtual Span span() const = 0;
  // Both keep the first `size` bytes, and may back more than that. No work may be using the arena meanwhile.
  virtual void grow_to(std::uint64_t size) = 0;
  virtual void shrink_to(std::uint64_t size) = 0;
};

}  // namespace headrace::device
