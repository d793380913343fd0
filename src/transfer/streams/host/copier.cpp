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
    Counters& counters = *reinterpret_cast<Counters*>(host.address({round.counters, sizeof(Counters), Memory::device}));
    for (std::uint32_t& number = counters.next_order;; ++number) {
      std::uint64_t extent = 0;
      poll_until([&] { return (extent = std::atomic_ref(*round.extent)) > number; });
      if (number >= static_cast<std::uint32_t>(extent)) {
        number = round.last ? 0 : static_cast<std::uint32_t>(extent);
        return;
      }
      const Order& order = round.ring->orders[number % OrderRing::kSize];
      const std::uint64_t reach = order.place_of(order.offset + order.size - 1) + 1;
      carry_out(order, host.address({order.buffer, reach, Memory::device}));
      std::atomic_ref(round.ring->done[number % OrderRing::kSize]) = 1;
    }
  });
}

}  // namespace headrace::transfer
