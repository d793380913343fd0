#pragma once

#include <mpi.h>

#include <deque>
#include <optional>

#include "transfer/mpi/flow.hpp"
#include "transfer/mpi/link.hpp"
#include "transfer/port.hpp"

namespace headrace::transfer {

class Switchboard;

// Whom one part of a command is for, or from.
struct Address {
  std::uint64_t context = 0;  // Messages of different contexts never match.
  int rank = 0;               // As the caller gave it.
  int tag = 0;
  int own_rank = 0;  // In the context.
  int peer = 0;      // `rank`, as the link numbers it.
};

// One rank's half of one message. All of it runs on the channel's thread, and nothing in it waits.
class Half {
 public:
  Half(Switchboard& board, Port& port, std::size_t part, const Address& address, Pace& pace)
      : board_(board),
        port_(port),
        part_(part),
        plan_(port.plans()[part]),
        address_(address),
        pace_(pace),
        route_(plan_.route),
        piece_(plan_.piece) {}
  Half(const Half&) = delete;
  Half& operator=(const Half&) = delete;
  virtual ~Half() = default;

  // Posts copies ahead of the command's start, where the port allows that, so that the queue need not stop for them.
  virtual void prepare() = 0;
  // Does what can be done now. The command has started, and this half has not ended.
  virtual void step() = 0;
  // Gives up, unless the other half has already agreed to the transfer.
  virtual void cancel() = 0;

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] bool ended() const { return ended_; }
  // Whether it will post no more copies.
  [[nodiscard]] bool sealed() const { return ended_ || (flow_ && flow_->all_posted() && !tentative_); }
  // Whether later work on the queue must still wait for more than its copies.
  [[nodiscard]] bool holds_queue() const { return !ended_ && !(sealed() && (plan_.inward() || route_ == Route::ipc)); }
  // Whether MPI has pieces under way, which move only while it is polled.
  [[nodiscard]] bool in_transit() const { return !pieces_.empty(); }

  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] Route route() const { return route_; }
  [[nodiscard]] std::uint64_t piece() const { return piece_; }

 protected:
  struct PieceInFlight {
    MPI_Request request;
    std::uint64_t end;
  };

  [[nodiscard]] bool busy() const { return in_transit() || (flow_ && flow_->copying()); }

  void start_flow(const Window& window, bool on_device) {
    flow_.emplace(port_, part_, size_, window, on_device, pace_);
  }

  // Moves `through_` past the pieces that MPI has finished with.
  void collect_pieces() {
    for (int done = 0; !pieces_.empty(); pieces_.pop_front()) {
      MPI_Test(&pieces_.front().request, &done, MPI_STATUS_IGNORE);
      if (done == 0) break;
      through_ = pieces_.front().end;
    }
  }

  Switchboard& board_;
  Port& port_;
  const std::size_t part_;
  const Plan& plan_;
  const Address address_;
  Pace& pace_;
  Route route_;
  std::uint64_t piece_;
  std::uint64_t size_ = 0;
  std::optional<Flow> flow_;
  bool tentative_ = false;  // The flow may yet be replaced by another.
  std::deque<PieceInFlight> pieces_;
  std::uint64_t handed_ = 0;   // Bytes given to MPI, or announced as being in the arena or taken from it.
  std::uint64_t through_ = 0;  // Bytes that have crossed between the ranks.
  std::optional<Error> failure_;
  bool ended_ = false;
};

}  // namespace headrace::transfer
