#pragma once

#include "device/arena.hpp"
#include "device/pinned_pool.hpp"

namespace headrace::device {

// Ordinary pages, which the kernel supplies when they are first touched.
class MappedArena final : public Arena {
 public:
  // What is backed counts against `budget`, if there is one.
  MappedArena(std::uint64_t capacity, Memory memory, Budget* budget);
  ~MappedArena() override;

  [[nodiscard]] Span span() const override { return {base_, size_, memory_}; }
  void grow_to(std::uint64_t size) override;
  void shrink_to(std::uint64_t size) override;

 private:
  const Memory memory_;
  Budget* const budget_;
  const std::uint64_t mapped_size_;
  void* mapping_;
  std::byte* base_;
  std::uint64_t size_ = 0;
};

}  // namespace headrace::device
