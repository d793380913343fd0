#include "kernels/uploader.hpp"

#include <deque>
#include <future>
#include <memory>

#include "base/shares.hpp"
#include "kernels/host/copy.hpp"

namespace headrace::kernels {
namespace {

// Its time on the link hides the launches and waits that the caller spends on the one before.
constexpr std::uint64_t kSlice = 32 * kMiB;
constexpr std::uint64_t kShare = 512 * kKiB;

}  // namespace

void Uploader::in_slices(ConstSpan bytes, std::uint64_t unit, const std::function<void(ConstSpan)>& consume) {
  const std::uint64_t size = round_up(kSlice, unit);
  const std::uint64_t count = divide_up(bytes.size(), size);
  const auto slice = [&](std::uint64_t index) {
    return bytes.subspan(index * size, std::min(size, bytes.size() - index * size));
  };
  const auto send_slice = [&](std::uint64_t index) { return send(slice(index), slots_[index % slots_.size()]); };
  const device::SettleOnFailure settle(stream_);
  TaskGroup sending(stream_.device().backend().workers(), slots_.size());
  std::deque<std::future<Event>> ahead;
  for (std::uint64_t index = 0; index < count; ++index) {
    const Event arrived = index == 0 ? send_slice(0) : ahead.front().get();
    if (index > 0) ahead.pop_front();
    for (std::uint64_t next = index + 1 + ahead.size(); next < std::min(count, index + slots_.size()); ++next) {
      const auto task = std::make_shared<std::packaged_task<Event()>>([&send_slice, next] { return send_slice(next); });
      ahead.push_back(task->get_future());
      sending.run([task] { (*task)(); });
    }
    arrived.wait();
    consume(slots_[index % slots_.size()].buffer.span().subspan(0, slice(index).size()));
  }
}

Event Uploader::send(ConstSpan bytes, Slot& slot) {
  const Device& device = stream_.device();
  if (slot.buffer.size() < bytes.size()) {
    slot.buffer = {};
    slot.buffer = {device, bytes.size()};
  }
  if (!device.backend().copies_unaided(bytes) && bytes.size() > kShare && bytes.size() <= 2 * kSlice) {
    if (slot.gathered.size() < bytes.size()) slot.gathered = {device, bytes.size()};
    in_shares(device.backend().workers(), bytes.size(), kShare, [&](std::size_t first, std::size_t end) {
      simd::copy_past_cache({bytes.data() + first, end - first}, slot.gathered.data() + first);
    });
    bytes = slot.gathered.span().subspan(0, bytes.size());
  }
  stream_.copy(slot.buffer.span().subspan(0, bytes.size()), bytes);
  return stream_.record();
}

}  // namespace headrace::kernels
