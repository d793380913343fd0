#pragma once

#include <cstdint>

#include "headrace/device.hpp"

namespace headrace::transfer {

// Pieces are numbered through the life of a ring, wrapping at 2^32. Each flag holds the number of the last piece
// that passed its step, and has a cache line to itself.
struct SlotFlags {
  alignas(64) std::uint32_t filled;
  alignas(64) std::uint32_t drained;
};

// The device's side of one read. Piece i of it goes to `into + i * piece_size`, and comes through slot
// (first_number + i) % slot_count, where it starts at the same offset from a multiple of 16 as `into` does.
struct Drain {
  std::byte* into;
  std::uint64_t size;
  std::uint64_t piece_size;
  std::uint32_t first_number;
  std::uint32_t slot_count;  // A power of two.
  std::uint64_t slot_stride;
  const std::byte* slots;
  SlotFlags* flags;
  // Device memory that hands out pieces in order, so that the ring moves however few blocks run at once. It is zero
  // between reads.
  std::uint32_t* tickets;

  [[nodiscard]] constexpr std::uint64_t pieces() const { return (size + piece_size - 1) / piece_size; }
  [[nodiscard]] constexpr std::uint32_t number(std::uint64_t piece) const {
    return first_number + static_cast<std::uint32_t>(piece);
  }
  [[nodiscard]] constexpr std::uint32_t slot(std::uint64_t piece) const { return number(piece) % slot_count; }
  [[nodiscard]] constexpr std::uint64_t size_of(std::uint64_t piece) const {
    return piece + 1 < pieces() ? piece_size : size - piece * piece_size;
  }
};

void drain_on_host(const Stream& stream, const Drain& drain);
void drain_on_cuda(const Stream& stream, const Drain& drain);
// Must come before any stream waits on the ring.
void load_cuda_drain(const Device& device);

}  // namespace headrace::transfer
