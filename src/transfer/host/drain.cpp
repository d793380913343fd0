#include "transfer/drain.hpp"

#include <cstring>

#include "device/host/host.hpp"

namespace headrace::transfer {

void drain_on_host(const Stream& stream, const Drain& drain) {
  device::launch(stream, [drain](device::HostBackend& host) {
    std::byte* into = host.address({drain.into, drain.size, Memory::device});
    const std::byte* slots = drain.slots + reinterpret_cast<std::uintptr_t>(drain.into) % 16;
    for (std::uint64_t piece = 0; piece < drain.pieces(); ++piece) {
      SlotFlags& flags = drain.flags[drain.slot(piece)];
      poll_until([&] { return device::flag_reached(flags.filled, drain.number(piece)); });
      std::memcpy(into + piece * drain.piece_size, slots + drain.slot(piece) * drain.slot_stride, drain.size_of(piece));
      device::set_flag(flags.drained, drain.number(piece));
    }
  });
}

}  // namespace headrace::transfer
