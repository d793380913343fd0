#include "transfer/streams/order_book.hpp"

#include <algorithm>
#include <cstring>

#include "device/flags.hpp"

namespace headrace::transfer {

OrderBook::OrderBook(OrderRing& ring, Signals& signals, std::uint32_t rounds)
    : ring_(ring), signals_(signals), rounds_(rounds) {
  signals_.stage = Signals::queued;
  signals_.released = 0;
  signals_.round_ends.fill(kRoundOpen);
}

Ticket OrderBook::post(Order order, std::uint64_t slice) {
  const std::lock_guard lock(mutex_);
  for (std::uint64_t left = order.size; left != 0; left -= order.size) {
    order.size = std::min(left, slice);
    order.stamp = Order::stamp_of(round_, posted_);
    backlog_.push_back(order);
    ++posted_;
    order.offset += order.size;
    order.staging += order.size;
  }
  advance();
  return posted_;
}

void OrderBook::kick(bool pause) {
  const std::lock_guard lock(mutex_);
  if (posted_ == round_start_) return;
  const std::uint32_t running = round_;
  if (pause && round_ + 1 < rounds_) {
    std::atomic_ref(signals_.round_ends[round_++]) = posted_;
    round_start_ = posted_;
  }
  if (released_ <= running) device::set_flag(signals_.released, released_ = running + 1);
}

bool OrderBook::done(Ticket ticket) {
  if (retired_ >= ticket) return true;
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) advance();
  return retired_ >= ticket;
}

void OrderBook::advance() {
  auto entered = static_cast<std::uint32_t>(posted_ - backlog_.size());
  std::uint32_t retired = retired_;
  for (; retired != entered && std::atomic_ref(ring_.done[retired % OrderRing::kSize]) != 0; ++retired) {
    std::atomic_ref(ring_.orders[retired % OrderRing::kSize].stamp).store(0, std::memory_order_relaxed);
  }
  retired_ = retired;
  for (; !backlog_.empty() && entered - retired < OrderRing::kSize; ++entered, backlog_.pop_front()) {
    Order& slot = ring_.orders[entered % OrderRing::kSize];
    const Order& order = backlog_.front();
    std::atomic_ref(ring_.done[entered % OrderRing::kSize]).store(0, std::memory_order_relaxed);
    std::memcpy(&slot.buffer, &order.buffer, sizeof(Order) - offsetof(Order, buffer));
    std::atomic_ref(slot.stamp).store(order.stamp, std::memory_order_release);
  }
}

void OrderBook::seal() {
  const std::lock_guard lock(mutex_);
  for (; round_ < rounds_; ++round_) std::atomic_ref(signals_.round_ends[round_]) = posted_;
  round_start_ = posted_;
  if (released_ < rounds_) device::set_flag(signals_.released, released_ = rounds_);
}

void OrderBook::close() {
  seal();
  const std::lock_guard lock(mutex_);
  if (retired_ != posted_) {
    for (std::uint32_t& end : signals_.round_ends) std::atomic_ref(end).store(0);
    for (Order& order : ring_.orders) std::atomic_ref(order.stamp) = 0;
  }
  device::set_flag(signals_.released, rounds_ + 1);
}

}  // namespace headrace::transfer
