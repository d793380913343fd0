#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

namespace headrace::shmem {

// Hands out the offsets of a heap, best fit first. The same calls give the same offsets on every PE. It keeps its books
// outside the heap, which may be on a GPU and which a stray put may overwrite.
class Allocator {
 public:
  // Every block starts at a multiple of `grain`, a power of two that divides `capacity`.
  Allocator(std::uint64_t capacity, std::uint64_t grain);

  // `size` is not 0, and `alignment` is a power of two.
  std::optional<std::uint64_t> allocate(std::uint64_t size, std::uint64_t alignment = 1);
  // Nothing unless a block starts there.
  [[nodiscard]] std::optional<std::uint64_t> size_of(std::uint64_t offset) const;
  // False, with nothing changed, where the block would have to move.
  bool resize(std::uint64_t offset, std::uint64_t size);
  void release(std::uint64_t offset);

 private:
  void add_gap(std::uint64_t start, std::uint64_t end);
  void remove_gap(std::uint64_t start, std::uint64_t end) { gaps_.erase({end - start, start}); }
  // Where the first block at or after `offset` starts, or the heap ends.
  [[nodiscard]] std::uint64_t next_start(std::uint64_t offset) const;

  std::uint64_t capacity_;
  std::uint64_t grain_;
  std::map<std::uint64_t, std::uint64_t> blocks_;           // From start to end.
  std::set<std::pair<std::uint64_t, std::uint64_t>> gaps_;  // Size and start.
};

}  // namespace headrace::shmem
