#pragma once

#include <algorithm>
#include <deque>

#include "transfer/port.hpp"

namespace headrace::transfer {

// What the flows of one command have posted since its port was last kicked.
struct Pace {
  bool posted = false;
  bool pause = false;
};

// Has the device copy one message between its buffer and a window, in order. It copies in batches, so that the plan's
// rounds last to the end and the kernel need not spin for a peer.
class Flow {
 public:
  Flow(Port& port, std::size_t part, std::uint64_t size, Window window, bool window_on_device, Pace& pace);

  // Posts the batches that end by `limit`, and sees which copies are done.
  void advance(std::uint64_t limit);

  [[nodiscard]] const Window& window() const { return window_; }
  [[nodiscard]] std::uint64_t batch() const { return batch_; }
  [[nodiscard]] bool all_posted() const { return posted_ == size_; }
  [[nodiscard]] bool copying() const { return !in_flight_.empty(); }
  [[nodiscard]] std::uint64_t copied() const { return copied_; }
  // For a flow into the buffer: how far the window may now be filled.
  [[nodiscard]] std::uint64_t room() const { return std::min(size_, copied_ + window_.capacity); }

 private:
  struct Batch {
    Ticket ticket;
    std::uint64_t end;
  };

  Port& port_;
  const std::size_t part_;
  const std::uint64_t size_;
  const Window window_;
  const bool window_on_device_;
  Pace& pace_;
  const std::uint64_t batch_;
  std::uint64_t posted_ = 0;
  std::uint64_t copied_ = 0;
  std::deque<Batch> in_flight_;
};

}  // namespace headrace::transfer
