#include "transfer/ring.hpp"

#include <bit>

#include "base/error.hpp"

namespace headrace::transfer {
namespace {

constexpr std::uint64_t kSlotStride = kPiece + 64;

}  // namespace

Ring::Ring(Stream stream, unsigned threads)
    : stream_(std::move(stream)),
      // Two for each thread: one that it fills and one that the device drains.
      slot_count_(std::bit_ceil(2 * threads)),
      slots_(stream_.device(), slot_count_ * kSlotStride),
      flags_(stream_.device(), slot_count_),
      tickets_(stream_.device(), sizeof(std::uint32_t)),
      // Close to the wrap, so that every long read crosses it and a mistake there cannot hide.
      next_number_(0 - 2 * slot_count_),
      threads_(threads) {
  for (std::uint32_t slot = 0; slot < slot_count_; ++slot) {
    flags_[slot].filled = flags_[slot].drained = next_number_ - slot_count_ + slot;
  }
  if (stream_.device().backend().kind() == device::Kind::cuda) load_cuda_drain(stream_.device());
  static constexpr std::uint32_t kZero = 0;
  stream_.copy(tickets_.span(), {&kZero, sizeof kZero, Memory::host});
}

Ring::~Ring() {
  device::settle(stream_);
  // Only after a failure can threads still be waiting for slots.
  closing_ = true;
}

void Ring::queue(const std::shared_ptr<Job>& job, Span into) {
  if (broken_) fail(Errc::device_failure, "read into {}: an earlier read could not be queued", stream_.device().name());
  const Drain drain{into.data(),   into.size(),   kPiece,
                    next_number_,  slot_count_,   kSlotStride,
                    slots_.data(), flags_.data(), reinterpret_cast<std::uint32_t*>(tickets_.span().data())};
  broken_ = true;
  // The threads get their work first: under a debugger or a sanitizer, a launch returns only when the kernel has ended.
  const auto next_piece = std::make_shared<std::atomic<std::uint64_t>>(0);
  for (std::uint64_t i = 0; i < std::min<std::uint64_t>(threads_.size(), drain.pieces()); ++i) {
    threads_.submit([this, job, drain, next_piece] {
      for (std::uint64_t piece = (*next_piece)++; piece < drain.pieces(); piece = (*next_piece)++) {
        fill(*job, drain, piece);
      }
    });
  }
  // Keeps the kernel from spinning before there is anything to copy.
  stream_.queue().wait_flag(&flags_[drain.slot(0)].filled, drain.number(0));
  (stream_.device().backend().kind() == device::Kind::cuda ? drain_on_cuda : drain_on_host)(stream_, drain);
  next_number_ = drain.number(drain.pieces());
  broken_ = false;
}

void Ring::fill(Job& job, const Drain& drain, std::uint64_t piece) {
  SlotFlags& flags = flags_[drain.slot(piece)];
  poll_until([&] { return closing_ || device::flag_reached(flags.drained, drain.number(piece) - slot_count_); });
  if (closing_) return;
  std::byte* slot = slots_.data() + drain.slot(piece) * kSlotStride + reinterpret_cast<std::uintptr_t>(drain.into) % 16;
  job.fetch(piece * kPiece, {slot, drain.size_of(piece)});
  device::set_flag(flags.filled, drain.number(piece));
}

}  // namespace headrace::transfer
