#include "shmem/gpu/copier.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "shmem/host_memory.hpp"

namespace headrace::shmem {
namespace {

constexpr std::uint64_t kStagingBytes = 4 * kPieceBytes;
// A host heap is pinned a window at a time, when a copy of this size or more first touches it. The pinned address is a
// second one: CUDA would refuse the program's own copies across the edge of a window.
constexpr std::uint64_t kLeastWindowedBytes = 64 * kKiB;
constexpr std::uint64_t kWindowBytes = 16 * kMiB;

}  // namespace

Copier::Copier(Accelerator& accelerator, const Segments& segments)
    : accelerator_(accelerator),
      segments_(segments),
      staging_(accelerator.pin(map_private(kStagingBytes), kStagingBytes, Owner::program)),
      lane_(accelerator.make_lane(Owner::program)) {}

Lane& Copier::lane() {
  ++queued_;
  return *lane_;
}

void Copier::drain() {
  const std::lock_guard lock(mutex_);
  lane_->finish();
  staged_ = 0;
  finished_ = queued_.load();
}

std::byte* Copier::take_staging(std::uint64_t bytes) {
  if (bytes > kStagingBytes - staged_) {
    lane_->finish();
    staged_ = 0;
  }
  return staging_.get() + std::exchange(staged_, staged_ + round_up(bytes, 64));
}

bool Copier::copy(Local to, Local from, const Layout& layout) {
  const std::lock_guard lock(mutex_);
  const Local host = to.on_device() ? from : to;
  const std::uint64_t run = layout.strided() ? 0 : layout.element;
  if (!from.on_device() && is_word(to.address, run) && is_word(from.address, run)) {
    lane().store(to.address, load_word(from.address, run), run);
    return false;
  }
  if (host.on_device() || host.locality == Locality::pinned) {
    lane().copy(to.address, from.address, layout);
    return true;
  }
  if (host.locality == Locality::shared && run >= kLeastWindowedBytes) {
    copy_through_windows(to, from, run);
    return true;
  }
  if (to.on_device()) {
    stage_in(to.address, from.address, layout);
  } else {
    stage_out(to.address, from.address, layout);
  }
  return false;
}

void Copier::stage_in(std::byte* to, const std::byte* from, const Layout& layout) {
  for (std::uint64_t index = 0; index < count_pieces(layout); ++index) {
    const Piece piece = piece_of(layout, index);
    std::byte* staged = take_staging(piece.layout.bytes());
    copy_on_host(staged, from + piece.from, piece.layout.packing());
    lane().copy(to + piece.to, staged, piece.layout.unpacking());
  }
}

// Each piece leaves the GPU while the one before it is unpacked.
void Copier::stage_out(std::byte* to, const std::byte* from, const Layout& layout) {
  const auto request = [&](const Piece& piece) {
    std::byte* staged = take_staging(piece.layout.bytes());
    lane_->copy(staged, from + piece.from, piece.layout.packing());
    return staged;
  };
  const std::uint64_t pieces = count_pieces(layout);
  std::byte* next = request(piece_of(layout, 0));
  for (std::uint64_t index = 0; index < pieces; ++index) {
    lane_->finish();
    const std::byte* arrived = next;
    if (index + 1 < pieces) next = request(piece_of(layout, index + 1));
    const Piece piece = piece_of(layout, index);
    copy_on_host(to + piece.to, arrived, piece.layout.unpacking());
  }
}

void Copier::copy_through_windows(Local to, Local from, std::uint64_t bytes) {
  for (std::uint64_t done = 0; done < bytes;) {
    const std::span<std::byte> window = window_at((to.on_device() ? from : to).address + done);
    const Layout part = Layout::contiguous(std::min<std::uint64_t>(window.size(), bytes - done));
    if (to.on_device()) {
      lane().copy(to.address + done, window.data(), part);
    } else {
      lane().copy(window.data(), from.address + done, part);
    }
    done += part.element;
  }
}

std::span<std::byte> Copier::window_at(const std::byte* address) {
  const Segment& heap = *segments_.find(Region::host_heap);
  for (const Mapping& mapping : heap.mappings) {
    const std::uint64_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(mapping.get());
    if (!mapping || offset >= heap.size) continue;
    const std::uint64_t within = offset % kWindowBytes;
    const std::uint64_t size = std::min(kWindowBytes, heap.size - (offset - within));
    Mapping& window = windows_[address - within];
    if (!window) window = accelerator_.pin(map_again(address - within, size), size, Owner::program);
    return {window.get() + within, size - within};
  }
  fail(Errc::invalid_argument, "the local buffer runs past the end of the symmetric heap");
}

void Copier::update(void* word, const Atomic& atomic) {
  const std::lock_guard lock(mutex_);
  lane().apply(word, atomic, nullptr);
}

std::uint64_t Copier::fetch(void* word, const Atomic& atomic) {
  const std::lock_guard lock(mutex_);
  auto* fetched = reinterpret_cast<std::uint64_t*>(take_staging(sizeof(std::uint64_t)));
  lane_->apply(word, atomic, fetched);
  lane_->finish();
  return *fetched;
}

void Copier::combine(const Combination& combination) {
  const std::lock_guard lock(mutex_);
  lane().combine(combination);
}

}  // namespace headrace::shmem
