#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "transfer/port.hpp"
#include "transfer/streams/order_book.hpp"

namespace headrace::transfer {

// A command's outcome, for its handles. It holds nothing of the device, so any thread may drop it.
struct Verdict {
  ~Verdict();

  Outcome outcome;
  std::atomic<bool> given = false;
  std::atomic<bool> seen = false;
};

// What a command borrows until the stream has passed it.
struct Lease {
  const void* lane;
  OrderRing* ring;
  Counters* counters;
  Signals* signals;
  std::byte* staging;  // Of staging_bytes(plans).
  // The stream may get here before the host has finished with the command before.
  std::shared_ptr<const std::atomic<bool>> previous_retired;
};

std::uint64_t staging_bytes(const std::vector<Plan>& plans);

// A command on a CUDA or host stream. All that the device will do for it is queued at the call; from then on, host
// threads steer it through pinned memory alone.
class StreamPort final : public Port {
 public:
  // `host_reaches` says that host threads may touch the device's memory.
  StreamPort(const std::vector<ConstPitchedSpan>& spans, std::vector<Plan> plans, std::shared_ptr<Tuner> tuner,
             const Lease& lease, bool host_reaches, std::shared_ptr<Verdict> verdict);

  // Comes after the host's half has been started: under a debugger or a sanitizer, a launch returns only when its
  // kernel has ended.
  void queue_on(const Stream& stream);

  // Whether the host's half has let go of the lease.
  [[nodiscard]] std::shared_ptr<const std::atomic<bool>> retired() const { return retired_; }

  [[nodiscard]] Window window(std::size_t part) const override { return parts_[part].window; }
  [[nodiscard]] bool takes_copies_early() const override {
    return !lease_.previous_retired || *lease_.previous_retired;
  }
  void seal(std::size_t part) override;
  void let_queue_go() override { book_.let_stream_go(); }

 private:
  enum class Mover { nobody, host_thread, plain_copy, kernel };

  struct Part {
    ConstPitchedSpan span;
    Mover mover;
    Window window;

    [[nodiscard]] Span bytes() const;
    [[nodiscard]] Span staged() const { return {window.base, span.size(), Memory::host}; }
  };

  static std::vector<Part> lay_out(const std::vector<ConstPitchedSpan>& spans, const std::vector<Plan>& plans,
                                   std::byte* staging, bool host_reaches);
  [[nodiscard]] std::uint32_t count_rounds() const;
  [[nodiscard]] bool copies_plainly(std::size_t part, bool inward) const;
  [[nodiscard]] bool times_last_copy() const;
  [[nodiscard]] bool reached(Signals::Stage stage) const;

  bool has_started() override;
  bool is_ready(std::size_t part) override;
  Ticket post_copy(const Copy& copy) override;
  void start_copies(bool pause) override { book_.kick(pause); }
  bool has_copied(Ticket ticket) override { return book_.done(ticket); }
  bool release(Outcome& outcome) override;

  const Lease lease_;
  const std::vector<Part> parts_;
  const std::uint32_t rounds_;
  OrderBook book_;
  std::size_t unsealed_;              // Parts that the kernel moves.
  std::shared_ptr<Verdict> verdict_;  // Until it is given.
  const std::shared_ptr<std::atomic<bool>> retired_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace headrace::transfer
