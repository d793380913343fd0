#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "base/threads.hpp"
#include "transfer/port.hpp"
#include "transfer/streams/orders.hpp"

namespace headrace::transfer {

// The host's side of one command's orders and rounds. It only loads and stores, so nothing that the program does to the
// device can keep it from releasing the stream. Any thread may call.
class OrderBook {
 public:
  // Nothing may be posted until the command before has finished with the ring.
  OrderBook(OrderRing& ring, Signals& signals, std::uint32_t rounds);

  // Cuts it into slices of `slice` bytes, for as many blocks to share.
  Ticket post(const Order& whole, std::uint64_t slice);
  // Lets the current round run. With `pause` it ends after the orders so far, unless it is the last.
  void kick(bool pause);
  bool done(Ticket ticket);
  // Ends every round after the orders so far.
  void seal();
  // Once it is sealed: lets the stream go on when the rounds are over.
  void let_stream_go();
  // Drops any orders that are left, and lets the stream go on.
  void close();

 private:
  void advance();
  void publish();

  OrderRing& ring_;
  Signals& signals_;
  const std::uint32_t rounds_;
  SpinLock mutex_;
  std::deque<Order> backlog_;  // Posted, but not yet in the ring.
  std::uint32_t posted_ = 0;
  std::vector<std::uint32_t> round_ends_;  // Of the rounds that have ended.
  std::uint32_t closed_ = 0;               // Rounds that have ended, with all their orders in the ring.
  std::uint32_t released_ = 0;
  std::atomic<std::uint32_t> retired_ = 0;
};

}  // namespace headrace::transfer
