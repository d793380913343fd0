#include "kernels/uploader.hpp"

#include "base/shares.hpp"

namespace headrace::kernels {
namespace {

// Its time on the link hides the launches and waits that the caller spends on the one before.
constexpr std::uint64_t kSlice = 32 * kMiB;
constexpr std::uint64_t kShare = 512 * kKiB;

}  // namespace

void Uploader::in_slices(ConstSpan bytes, std::uint64_t unit, const std::function<void(ConstSpan)>& consume) {
  const std::uint64_t size = round_up(kSlice, unit);
  const std::uint64_t count = divide_up(bytes.size(), size);
  const auto send_slice = [&](std::uint64_t index) {
    send(bytes.subspan(index * size, std::min(size, bytes.size() - index * size)), slots_[index % slots_.size()]);
  };
  const device::SettleOnFailure settle(stream_);
  TaskGroup sending(stream_.device().backend().workers(), 1);
  const auto send_later = [&](std::uint64_t index) {
    sending.wait();
    if (index < count) sending.run([&send_slice, index] { send_slice(index); });
  };

  if (count > 0) send_slice(0);
  send_later(1);
  for (std::uint64_t index = 0; index < count; ++index) {
    send_later(index + 2);
    const Slot& slot = slots_[index % slots_.size()];
    slot.arrived.wait();
    consume(slot.slice);
  }
}

void Uploader::send(ConstSpan bytes, Slot& slot) {
  const Device& device = stream_.device();
  if (slot.buffer.size() < bytes.size()) {
    slot.buffer = {};
    slot.buffer = {device, bytes.size()};
  }
  if (!device.backend().copies_unaided(bytes) && bytes.size() > kShare && bytes.size() <= 2 * kSlice) {
    if (slot.gathered.size() < bytes.size()) slot.gathered = {device, bytes.size()};
    in_shares(device.backend().workers(), bytes.size(), kShare, [&](std::size_t first, std::size_t end) {
      std::copy(bytes.data() + first, bytes.data() + end, slot.gathered.data() + first);
    });
    bytes = slot.gathered.span().subspan(0, bytes.size());
  }
  const Span slice = slot.buffer.span().subspan(0, bytes.size());
  stream_.copy(slice, bytes);
  slot.slice = slice;
  slot.arrived = stream_.record();
}

}  // namespace headrace::kernels
