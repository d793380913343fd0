#include "transfer/mpi/command.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "transfer/mpi/calls.hpp"
#include "transfer/mpi/receiver.hpp"
#include "transfer/mpi/sender.hpp"
#include "transfer/mpi/switchboard.hpp"

namespace headrace::transfer {

Command::Command(Switchboard& board, Errand errand)
    : board_(board), errand_(std::move(errand)), sealed_(errand_.addresses.size()) {
  Port& port = *errand_.port;
  std::map<int, const Sender*> last_to;
  for (std::size_t part = 0; part < errand_.addresses.size(); ++part) {
    const Address& address = errand_.addresses[part];
    if (port.plans()[part].inward()) {
      halves_.push_back(std::make_unique<Receiver>(board, port, part, address, pace_));
    } else {
      auto sender = std::make_unique<Sender>(board, port, part, address, pace_, last_to[address.rank]);
      last_to[address.rank] = sender.get();
      halves_.push_back(std::move(sender));
    }
  }
}

bool Command::step(bool cancel) {
  Port& port = *errand_.port;
  if (!outcome_) {
    if (!port.started()) {
      if (!port.takes_copies_early()) return false;
      for (const auto& half : halves_) {
        if (!half->ended()) half->prepare();
      }
      hand_over();
      return false;
    }
    if (!std::exchange(started_, true)) board_.stir();
    cancel = cancel || (errand_.cancel && *errand_.cancel);
    const bool moved = move_messages(cancel);
    if (!test_request(cancel) || !moved) return false;
    outcome_ = outcome();
    board_.stir();
  }
  return port.finish(*outcome_);
}

bool Command::move_messages(bool cancel) {
  bool ended = true;
  for (const auto& half : halves_) {
    if (cancel && !half->ended()) half->cancel();
    if (!half->ended()) half->step();
    if (half->in_transit()) board_.stir();
    ended = ended && half->ended();
  }
  hand_over();
  return ended;
}

void Command::hand_over() {
  Port& port = *errand_.port;
  if (const Pace pace = std::exchange(pace_, {}); pace.posted) {
    port.kick(pace.pause);
    board_.stir();
  }
  for (std::size_t part = 0; part < halves_.size(); ++part) {
    if (sealed_[part] || !halves_[part]->sealed()) continue;
    port.seal(part);
    sealed_[part] = true;
  }
  const auto holds_queue = [](const auto& half) { return half->holds_queue(); };
  if (errand_.request == MPI_REQUEST_NULL && std::none_of(halves_.begin(), halves_.end(), holds_queue)) {
    port.let_queue_go();
  }
}

bool Command::test_request(bool cancel) {
  if (errand_.request == MPI_REQUEST_NULL) return true;
  int done = 0;
  if (const int status = MPI_Test(&errand_.request, &done, MPI_STATUS_IGNORE); status != MPI_SUCCESS) {
    int kind = 0;
    MPI_Error_class(status, &kind);
    request_failure_ = Error(kind == MPI_ERR_TRUNCATE ? Errc::message_too_long : Errc::peer_failed,
                             fmt::format("wait for an MPI request: {}", describe_mpi_status(status)));
  } else if (done == 0) {
    if (!cancel && !errand_.port->failed()) return false;
    // It is left to itself: not every kind of request may be cancelled or freed.
    request_failure_ = Error(Errc::cancelled, "wait for an MPI request: cancelled");
  }
  errand_.request = MPI_REQUEST_NULL;
  return true;
}

Outcome Command::outcome() const {
  Outcome outcome{{}, request_failure_};
  TransferReport& report = outcome.report;
  const Half* largest = nullptr;
  for (const auto& half : halves_) {
    if (!outcome.failure) outcome.failure = half->failure();
    if (largest == nullptr || half->size() > largest->size()) largest = half.get();
    if (const auto* receiver = dynamic_cast<const Receiver*>(half.get())) {
      report.received.push_back(receiver->message());
    }
    report.bytes += half->size();
  }
  if (largest != nullptr) {
    report.route = largest->route();
    report.piece_bytes = largest->piece();
  }
  return outcome;
}

}  // namespace headrace::transfer
