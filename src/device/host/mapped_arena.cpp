#include "device/host/mapped_arena.hpp"

#include <sys/mman.h>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "headrace/text.hpp"

namespace headrace::device {
namespace {

constexpr std::uint64_t kHugePage = 2 * kMiB;

}  // namespace

MappedArena::MappedArena(std::uint64_t capacity, Memory memory, Budget* budget)
    : memory_(memory),
      budget_(budget),
      mapped_size_(round_up(capacity, kHugePage) + kHugePage),
      mapping_(
          ::mmap(nullptr, mapped_size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
      base_(reinterpret_cast<std::byte*>(round_up(reinterpret_cast<std::uintptr_t>(mapping_), kHugePage))) {
  if (mapping_ == MAP_FAILED) fail(Errc::out_of_memory, "set aside {} of addresses: refused", format_size(capacity));
  // Whole huge pages only, so that a small arena stays small.
  ::madvise(base_, capacity / kHugePage * kHugePage, MADV_HUGEPAGE);
}

MappedArena::~MappedArena() {
  ::munmap(mapping_, mapped_size_);
  if (budget_ != nullptr) budget_->used -= size_;
}

void MappedArena::grow_to(std::uint64_t size) {
  if (size <= size_) return;
  if (budget_ != nullptr) budget_->spend(size - size_, "device", "cpu");
  size_ = size;
}

void MappedArena::shrink_to(std::uint64_t size) {
  if (size >= size_) return;
  const std::uint64_t kept = round_up(size, kHugePage);
  ::madvise(base_ + kept, round_up(size_, kHugePage) - kept, MADV_DONTNEED);
  if (budget_ != nullptr) budget_->used -= size_ - size;
  size_ = size;
}

}  // namespace headrace::device
