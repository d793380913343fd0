#pragma once

#include <array>
#include <cstdint>

#include "headrace/device.hpp"

// What host threads and the copying kernel share, in pinned memory. The threads post orders and the kernel carries them
// out, so what is copied where can be decided long after the kernel was queued, and without a call to the device.
namespace headrace::transfer {

// One copy between a buffer and staging memory. The orders of a command are numbered from zero.
struct alignas(64) Order {
  std::byte* buffer;
  std::uint64_t row_bytes;  // 0 where the buffer has no gaps.
  std::uint64_t pitch;
  std::uint64_t offset;  // Into the rows laid end to end.
  std::byte* staging;
  std::uint64_t size;
  std::uint64_t inward;

  [[nodiscard]] constexpr std::uint64_t place_of(std::uint64_t byte) const {
    return row_bytes == 0 ? byte : byte / row_bytes * pitch + byte % row_bytes;
  }
};

// Device memory by which the blocks of a round work together. It is zero between commands.
struct Counters {
  std::uint64_t extent;  // The round's, as last fetched.
  // Hands out the orders in turn, so that the ring moves however few blocks run at once.
  std::uint32_t next_order;
  std::uint32_t blocks_gone;
  // Reads of one host address queue up behind each other, so one block at a time fetches for all.
  std::uint32_t fetching;
};

// Order n lies at n % kSize.
struct OrderRing {
  static constexpr std::uint32_t kSize = 512;

  std::array<Order, kSize> orders;
  std::array<std::uint32_t, kSize> done;
  Counters zeros;
};

// A command runs the kernel in rounds, each behind a wait of the stream. Between rounds nothing spins on the GPU.
inline constexpr std::uint32_t kMostRounds = 64;
// In a round's extent: no more orders will join it.
inline constexpr std::uint64_t kRoundClosed = std::uint64_t{1} << 32;

// The words of one command.
struct Signals {
  // The stream's progress: it has come to the command; copied out what goes by plain copies; saved what a short
  // message must leave alone; copied in.
  enum Stage : std::uint32_t { queued, begun, packed, primed, ended };

  alignas(64) std::uint32_t stage;
  // Round r may run when this passes r, and the stream may leave the command when it passes the last.
  alignas(64) std::uint32_t released;
  // Each round's extent: how many of the command's orders it may carry out, counting those of earlier rounds.
  alignas(64) std::array<std::uint64_t, kMostRounds> extents;
};

struct Round {
  OrderRing* ring;
  std::uint64_t* extent;
  Counters* counters;
  bool last;
};

// `buffer` is where the host finds order.buffer.
void carry_out(const Order& order, std::byte* buffer);

void queue_round_on_host(const Stream& stream, const Round& round);
void queue_round_on_cuda(const Stream& stream, const Round& round, unsigned blocks);
// Must come before any stream waits for a host thread.
void load_cuda_copier(const Device& device);

}  // namespace headrace::transfer
