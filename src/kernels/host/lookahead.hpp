#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace headrace {

// Brings up to three ranges of one size into the cache, a line of each at a step. Steps between the rounds of a loop
// that only computes cost nothing, where the same reads in a burst would wait for memory.
class Lookahead {
 public:
  Lookahead() = default;
  // Only `first` may not be null.
  Lookahead(std::uint32_t size, const std::byte* first, const std::byte* second, const std::byte* third = nullptr)
      : ranges_{first, second != nullptr ? second : first, third != nullptr ? third : first}, size_(size) {}

  void step() {
    if (done_ >= size_) return;
    for (const std::byte* range : ranges_) __builtin_prefetch(range + done_, 0, 2);
    done_ += 64;
  }

 private:
  std::array<const std::byte*, 3> ranges_{};
  std::uint32_t size_ = 0;
  std::uint32_t done_ = 0;
};

}  // namespace headrace
