#include "shmem/memory/allocator.hpp"

#include "base/sizes.hpp"

namespace headrace::shmem {

Allocator::Allocator(std::uint64_t capacity, std::uint64_t grain) : capacity_(capacity), grain_(grain) {
  add_gap(0, capacity);
}

void Allocator::add_gap(std::uint64_t start, std::uint64_t end) {
  if (end > start) gaps_.emplace(end - start, start);
}

std::uint64_t Allocator::next_start(std::uint64_t offset) const {
  const auto next = blocks_.lower_bound(offset);
  return next == blocks_.end() ? capacity_ : next->first;
}

std::optional<std::uint64_t> Allocator::allocate(std::uint64_t size, std::uint64_t alignment) {
  if (size > capacity_) return std::nullopt;
  size = round_up(size, grain_);
  for (auto gap = gaps_.lower_bound({size, 0}); gap != gaps_.end(); ++gap) {
    const auto [length, start] = *gap;
    const std::uint64_t offset = round_up(start, alignment);
    if (offset - start > length - size) continue;
    gaps_.erase(gap);
    add_gap(start, offset);
    add_gap(offset + size, start + length);
    blocks_[offset] = offset + size;
    return offset;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Allocator::size_of(std::uint64_t offset) const {
  const auto block = blocks_.find(offset);
  if (block == blocks_.end()) return std::nullopt;
  return block->second - offset;
}

bool Allocator::resize(std::uint64_t offset, std::uint64_t size) {
  std::uint64_t& end = blocks_.at(offset);
  const std::uint64_t limit = next_start(end);
  if (size > limit - offset) return false;
  remove_gap(end, limit);
  end = offset + round_up(size, grain_);
  add_gap(end, limit);
  return true;
}

void Allocator::release(std::uint64_t offset) {
  const auto block = blocks_.find(offset);
  const std::uint64_t start = block == blocks_.begin() ? 0 : std::prev(block)->second;
  const std::uint64_t limit = next_start(block->second);
  remove_gap(start, offset);
  remove_gap(block->second, limit);
  blocks_.erase(block);
  add_gap(start, limit);
}

}  // namespace headrace::shmem
