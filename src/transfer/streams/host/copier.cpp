#include <algorithm>
#include <atomic>
#include <cstring>

#include "device/host/host.hpp"
#include "transfer/streams/orders.hpp"

namespace headrace::transfer {

void carry_out(const Order& order, std::byte* buffer) {
  for (std::uint64_t done = 0; done < order.size;) {
    const std::uint64_t byte = order.offset + done;
    const std::uint64_t left = order.size - done;
    const std::uint64_t run = order.row_bytes == 0 ? left : std::min(left, order.row_bytes - byte % order.row_bytes);
    std::byte* const place = buffer + order.place_of(byte);
    order.inward != 0 ? std::memcpy(place, order.staging + done, run) : std::memcpy(order.staging + done, place, run);
    done += run;
  }
}

void queue_round_on_host(const Stream& stream, const Round& round) {
  device::launch(stream, [round](device::HostBackend& host) {
    const auto end_of = [&](std::uint32_t index) { return std::atomic_ref(round.signals->round_ends[index]).load(); };
    for (std::uint32_t number = round.index == 0 ? 0 : end_of(round.index - 1);; ++number) {
      Order& order = round.ring->orders[number % OrderRing::kSize];
      const auto posted = [&] { return std::atomic_ref(order.stamp) == Order::stamp_of(round.index, number); };
      poll_until([&] { return number >= end_of(round.index) || posted(); });
      if (number >= end_of(round.index)) return;
      const std::uint64_t reach = order.place_of(order.offset + order.size - 1) + 1;
      carry_out(order, host.address({order.buffer, reach, Memory::device}));
      std::atomic_ref(round.ring->done[number % OrderRing::kSize]) = 1;
    }
  });
}

}  // namespace headrace::transfer
