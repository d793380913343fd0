#include "transfer/streams/order_book.hpp"

#include <algorithm>

#include "device/flags.hpp"

namespace headrace::transfer {

OrderBook::OrderBook(OrderRing& ring, Signals& signals, std::uint32_t rounds)
    : ring_(ring), signals_(signals), rounds_(rounds) {
  signals_.stage = Signals::queued;
  signals_.released = 0;
  std::fill_n(signals_.extents.begin(), rounds, 0);
}

Ticket OrderBook::post(const Order& whole, std::uint64_t slice) {
  Order order = whole;
  const std::lock_guard lock(mutex_);
  for (std::uint64_t left = order.size; left != 0; left -= order.size) {
    order.size = std::min(left, slice);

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
  if (posted_ == (round_ends_.empty() ? 0 : round_ends_.back())) return;
  const auto running = static_cast<std::uint32_t>(round_ends_.size());
  if (pause && running + 1 < rounds_) round_ends_.push_back(posted_);
  publish();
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
  while (retired != entered && std::atomic_ref(ring_.done[retired % OrderRing::kSize]) != 0) ++retired;
  retired_ = retired;
  if (backlog_.empty()) return;
  for (; !backlog_.empty() && entered - retired < OrderRing::kSize; ++entered, backlog_.pop_front()) {
    std::atomic_ref(ring_.done[entered % OrderRing::kSize]).store(0, std::memory_order_relaxed);
    ring_.orders[entered % OrderRing::kSize] = backlog_.front();
  }
  publish();
}

void OrderBook::publish() {
  const auto entered = static_cast<std::uint32_t>(posted_ - backlog_.size());
  for (; closed_ < round_ends_.size() && round_ends_[closed_] <= entered; ++closed_) {
    std::atomic_ref(signals_.extents[closed_]).store(round_ends_[closed_] | kRoundClosed, std::memory_order_release);
  }
  if (closed_ < rounds_) std::atomic_ref(signals_.extents[closed_]).store(entered, std::memory_order_release);
}

void OrderBook::seal() {
  const std::lock_guard lock(mutex_);
  round_ends_.resize(rounds_, posted_);
  publish();
  if (released_ < rounds_) device::set_flag(signals_.released, released_ = rounds_);
}

void OrderBook::let_stream_go() {
  const std::lock_guard lock(mutex_);
  if (released_ <= rounds_) device::set_flag(signals_.released, released_ = rounds_ + 1);
}

void OrderBook::close() {
  seal();
  std::unique_lock lock(mutex_);
  for (std::uint32_t round = 0; retired_ != posted_ && round < rounds_; ++round) {
    std::atomic_ref(signals_.extents[round]) = kRoundClosed;
  }
  lock.unlock();
  let_stream_go();
}

}  // namespace headrace::transfer
