#include "transfer/mpi/flow.hpp"

#include <algorithm>
#include <bit>

namespace headrace::transfer {
namespace {

// In a ring it is a power of two, so that no batch wraps.
std::uint64_t batch_size(const Plan& plan, std::uint64_t size, const Window& window, bool window_on_device) {
  const std::uint64_t most = window.capacity >= size ? size : window.capacity / 2;
  // The device's own memory is so fast that there is nothing to overlap.
  if (window_on_device || plan.route != Route::pipelined) return most;
  return std::min(std::max(std::bit_ceil(divide_up(size, plan.rounds)), plan.piece), most);
}

}  // namespace

Flow::Flow(Port& port, std::size_t part, std::uint64_t size, Window window, bool window_on_device, Pace& pace)
    : port_(port),
      part_(part),
      size_(size),
      window_(window),
      window_on_device_(window_on_device),
      pace_(pace),
      batch_(batch_size(port.plans()[part], size, window, window_on_device)) {}

void Flow::advance(std::uint64_t limit) {
  while (posted_ < size_ && std::min(posted_ + batch_, size_) <= limit) {
    const std::uint64_t end = std::min(posted_ + batch_, size_);
    in_flight_.push_back({port_.post({part_, posted_, end - posted_, window_.at(posted_), window_on_device_}), end});
    // Where there are more batches than rounds, the pauses are spread evenly.
    const std::uint64_t batches = divide_up(size_, batch_);
    const std::uint64_t rounds = port_.plans()[part_].rounds;
    const std::uint64_t before = posted_ / batch_;
    pace_.posted = true;
    pace_.pause = pace_.pause || (before + 1) * rounds / batches > before * rounds / batches;
    posted_ = end;
  }
  for (; !in_flight_.empty() && port_.copied(in_flight_.front().ticket); in_flight_.pop_front()) {
    copied_ = in_flight_.front().end;
  }
}

}  // namespace headrace::transfer
