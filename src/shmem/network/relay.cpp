#include "shmem/network/relay.hpp"

#include "shmem/host_memory.hpp"

namespace headrace::shmem {

Relay::Relay(Network& network, Gpu& gpu) : network_(network), gpu_(gpu), buffers_(map_private(kSlots * kPieceBytes)) {}

void Relay::copy(Local to, Local from, const Layout& layout) {
  if (!to.on_device() && !from.on_device()) return copy_on_host(to.address, from.address, layout);
  if (!pinned_) pinned_ = gpu_.accelerator().pin(buffers_, kSlots * kPieceBytes, Owner::program);
  gpu_.copier().copy(to, from, layout);
  gpu_.finish();
}

void Relay::put(const Target& to, Local from, const Layout& layout, const Signal* signal) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t pieces = count_pieces(layout);
  for (std::uint64_t index = 0; index < pieces; ++index, ++turn_) {
    const Piece piece = piece_of(layout, index);
    Ticket& ticket = tickets_[turn_ % kSlots];
    network_.wait(ticket);
    copy(slot(turn_), from.after(piece.from), piece.layout.packing());
    ticket = network_.put(to.after(piece.to), slot(turn_), piece.layout.unpacking(), pieces == 1 ? signal : nullptr);
  }
  if (signal == nullptr || pieces == 1) return;
  network_.quiet();
  network_.update(signal->word, signal->update, nullptr);
}

void Relay::get(Local to, const Target& from, const Layout& layout) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t pieces = count_pieces(layout);
  std::uint64_t requested = 0;
  for (std::uint64_t index = 0; index < pieces; ++index) {
    for (; requested < std::min(pieces, index + kSlots); ++requested) {
      const Piece piece = piece_of(layout, requested);
      Ticket& ticket = tickets_[requested % kSlots];
      network_.wait(ticket);
      ticket = network_.get(slot(requested), from.after(piece.from), piece.layout.packing());
    }
    const Piece piece = piece_of(layout, index);
    network_.wait(tickets_[index % kSlots]);
    copy(to.after(piece.to), slot(index), piece.layout.unpacking());
  }
}

}  // namespace headrace::shmem
