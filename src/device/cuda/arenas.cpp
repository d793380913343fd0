#include "device/cuda/arenas.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/shares.hpp"
#include "base/trace.hpp"
#include "device/host/mapped_arena.hpp"

namespace headrace::device {
namespace {

class GpuArena final : public Arena {
 public:
  GpuArena(CUcontext context, int index, std::uint64_t capacity, Budget& budget) : context_(context), budget_(budget) {
    const ContextScope scope(context_);
    properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties_.location = {CU_MEM_LOCATION_TYPE_DEVICE, index};
    admit(index);
    check(Driver::get().page_size(&page_, &properties_, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED), "ask for its page size");
    reserved_ = round_up(std::max<std::uint64_t>(capacity, 1), page_);
    check(Driver::get().reserve_addresses(&base_, reserved_, 0, 0, 0), "set addresses aside");
  }
  ~GpuArena() override {
    shrink_to(0);
    const ContextScope scope(context_);
    Driver::get().free_addresses(base_, reserved_);
  }

  void admit(int index) {
    if (std::none_of(access_.begin(), access_.end(),
                     [&](const CUmemAccessDesc& each) { return each.location.id == index; })) {
      access_.push_back({{CU_MEM_LOCATION_TYPE_DEVICE, index}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE});
    }
  }

  [[nodiscard]] Span span() const override { return {reinterpret_cast<void*>(base_), size_, Memory::device}; }

  void grow_to(std::uint64_t size) override {
    if (size <= size_) return;
    const TraceScope trace("allocate", size - size_);
    budget_.spend(size - size_, "device", fmt::format("cuda:{}", properties_.location.id));
    const std::uint64_t before = std::exchange(size_, size);
    try {
      while (mapped() < size) map_piece(std::min(round_up(size - mapped(), page_), round_up(kLargestPiece, page_)));
    } catch (...) {
      shrink_to(before);
      throw;
    }
  }

  void shrink_to(std::uint64_t size) override {
    const ContextScope scope(context_);
    for (; ends_.size() > 1 && ends_[ends_.size() - 2] >= size; ends_.pop_back()) {
      const std::uint64_t start = ends_[ends_.size() - 2];
      Driver::get().unmap(base_ + start, mapped() - start);
    }
    budget_.used -= size_ - std::min(size_, size);
    size_ = std::min(size_, size);
  }

 private:
  // Only whole pieces can be given back.
  static constexpr std::uint64_t kLargestPiece = 256 * kMiB;

  [[nodiscard]] std::uint64_t mapped() const { return ends_.back(); }

  void map_piece(std::uint64_t size) {
    const ContextScope scope(context_);
    const Driver& driver = Driver::get();
    const CUdeviceptr start = base_ + mapped();
    CUmemGenericAllocationHandle piece = 0;
    check(driver.create_memory(&piece, size, &properties_, 0), "allocate GPU memory");
    const CUresult status = driver.map(start, size, 0, piece, 0);
    // From here on it lives as long as its mapping.
    driver.release_memory(piece);
    check(status, "map GPU memory");
    ends_.push_back(mapped() + size);
    check(driver.set_access(start, size, access_.data(), access_.size()), "map GPU memory");
  }

  CUcontext context_;
  Budget& budget_;
  CUmemAllocationProp properties_{};
  std::vector<CUmemAccessDesc> access_;
  std::size_t page_ = 0;
  CUdeviceptr base_ = 0;
  std::uint64_t reserved_ = 0;
  std::uint64_t size_ = 0;
  std::vector<std::uint64_t> ends_{0};
};

// One copy may not span two registrations, so each change of size registers the whole anew.
class PinnedArena final : public Arena {
 public:
  PinnedArena(CUcontext context, std::uint64_t capacity, ThreadPool& workers)
      : context_(context), capacity_(capacity), workers_(workers), pages_(capacity, Memory::host, nullptr) {}
  ~PinnedArena() override { unpin(); }

  [[nodiscard]] Span span() const override { return pages_.span().subspan(0, pinned_); }

  void grow_to(std::uint64_t size) override {
    if (size <= pinned_) return;
    const std::uint64_t before = pages_.span().size();
    pages_.grow_to(std::min(capacity_, std::max(size, pinned_ + pinned_ / 2)));
    const Span fresh = pages_.span().subspan(before);
    const TraceScope trace("pin", fresh.size());
    // The driver would fault the pages in on one thread.
    in_shares(workers_, fresh.size(), 16 * kMiB, [&](std::size_t first, std::size_t end) {
      for (std::size_t at = first; at < end; at += 4 * kKiB) fresh.data()[at] = {};
    });
    try {
      pin();
    } catch (...) {
      shrink_to(before);
      throw;
    }
  }

  void shrink_to(std::uint64_t size) override {
    if (size >= pages_.span().size()) return;
    unpin();
    pages_.shrink_to(size);
    if (size != 0) pin();
  }

 private:
  void pin() {
    unpin();
    const ContextScope scope(context_);
    check(cudaHostRegister(pages_.span().data(), pages_.span().size(), cudaHostRegisterPortable), "pin host memory");
    pinned_ = pages_.span().size();
  }

  void unpin() {
    const ContextScope scope(context_);
    if (std::exchange(pinned_, 0) != 0) succeeded(cudaHostUnregister(pages_.span().data()));
  }

  CUcontext context_;
  const std::uint64_t capacity_;
  ThreadPool& workers_;
  MappedArena pages_;
  std::uint64_t pinned_ = 0;
};

}  // namespace

std::unique_ptr<Arena> make_gpu_arena(CUcontext context, int index, std::uint64_t capacity, Budget& budget) {
  return std::make_unique<GpuArena>(context, index, capacity, budget);
}

void admit_gpu(Arena& arena, int index) { dynamic_cast<GpuArena&>(arena).admit(index); }

std::unique_ptr<Arena> make_pinned_arena(CUcontext context, std::uint64_t capacity, ThreadPool& workers) {
  return std::make_unique<PinnedArena>(context, capacity, workers);
}

}  // namespace headrace::device
