#include "transfer/mpi/receiver.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "transfer/mpi/switchboard.hpp"

namespace headrace::transfer {
namespace {

// MPI may copy them all in one call, which would keep the device waiting for the first.
constexpr std::size_t kMostPiecesInFlight = 4;
// After this, it asks whether its source has detached.
constexpr std::chrono::milliseconds kPatienceForSender(200);
constexpr std::string_view kSendFailed = "the send failed";

std::string describe(int source, int tag) {
  return fmt::format("receive from {} with {}", source == MPI_ANY_SOURCE ? "any rank" : fmt::format("rank {}", source),
                     tag == MPI_ANY_TAG ? "any tag" : fmt::format("tag {}", tag));
}

}  // namespace

Receiver::Receiver(Switchboard& board, Port& port, std::size_t part, const Address& address, Pace& pace)
    : Half(board, port, part, address, pace) {
  ended_ = address.rank == MPI_PROC_NULL;
  if (!ended_) board_.add(*this);
}

ReceivedMessage Receiver::message() const {
  return {packet_.envelope.source, static_cast<int>(packet_.envelope.tag), failure_ ? 0 : size_};
}

void Receiver::refuse(Errc code, std::string_view reason) {
  const bool matched = packet_.envelope.source != MPI_PROC_NULL;
  const std::string what = matched ? describe(message().source, message().tag) : describe(address_.rank, address_.tag);
  if (!failure_) failure_ = Error(code, fmt::format("{}: {}", what, reason));
  if (stage_ != Stage::by_pieces && stage_ != Stage::by_ipc) stage_ = Stage::refused;
}

void Receiver::answer(Envelope envelope) {
  envelope.id = packet_.envelope.id;
  board_.link().send(packet_.peer, envelope);
}

void Receiver::match(Packet packet) {
  if (waiting_since_) port_.discount(Port::Clock::now() - *waiting_since_);
  packet_ = std::move(packet);
  const Envelope& envelope = packet_.envelope;
  expected_ = size_ = envelope.size;
  stage_ = envelope.note == Note::offer ? Stage::offered : Stage::whole;
  if (envelope.note == Note::failed) return refuse(Errc::peer_failed, kSendFailed);
  if (size_ > plan_.size) {
    if (stage_ == Stage::offered) answer({.note = Note::dropped});
    return refuse(Errc::message_too_long,
                  fmt::format("the message has {} bytes, and the buffer {}", size_, plan_.size));
  }
  // At once, because the sender can fill its arena whether or not this command has started.
  if (envelope.arena_bytes != 0 && plan_.ipc && board_.arena().can_receive_from(packet_.peer)) {
    answer({.note = Note::by_ipc});
    stage_ = Stage::by_ipc;
    route_ = Route::ipc;

    start_flow(board_.arena().window_of(packet_.peer, envelope.arena_offset, envelope.arena_bytes), true);
    piece_ = flow_->batch();
  }
}

void Receiver::hear(const Envelope& envelope) {
  if (envelope.note == Note::filled) {
    through_ = envelope.size;
    return;
  }
  expected_ = envelope.size;
  refuse(Errc::peer_failed, kSendFailed);
}

void Receiver::prepare() {
  if (stage_ == Stage::by_ipc) flow_->advance(through_);
}

// Any source includes this rank, which has not finished unless it is closing.
bool Receiver::is_in_vain() {
  const bool overdue = address_.peer != MPI_ANY_SOURCE && Port::Clock::now() - *waiting_since_ > kPatienceForSender;
  return (board_.closing() || overdue) && board_.has_finished_sending(address_.peer);
}

void Receiver::step() {
  if (stage_ == Stage::unmatched) {
    if (!waiting_since_) waiting_since_ = Port::Clock::now();
    if (port_.failed()) {
      // Its message is still to be dropped, or the sender would wait for ever and later receives be out of step.
      board_.withdraw(*this, true);
      end();
    } else if (is_in_vain()) {
      board_.withdraw(*this, false);
      refuse(Errc::peer_failed, "the sending has ended without it");
    }
    return;
  }
  if (stage_ == Stage::refused) return end();
  if (stage_ == Stage::by_ipc) return drain_arena();

  if (!flow_) {
    if (!port_.ready(part_)) return;
    if (port_.failed()) {
      if (stage_ == Stage::offered) answer({.note = Note::dropped});
      return end();
    }
    start_flow(port_.window(part_), false);
    if (stage_ == Stage::offered) {
      piece_ = std::min(plan_.piece, packet_.envelope.piece);
      answer({.note = Note::by_pieces, .piece = piece_});
      stage_ = Stage::by_pieces;
    }
  }
  stage_ == Stage::whole ? take_whole() : take_pieces();
}

void Receiver::take_whole() {
  const Window& window = flow_->window();
  while (through_ < flow_->room()) {
    const std::uint64_t size = std::min(flow_->room() - through_, window.capacity - through_ % window.capacity);
    std::memcpy(window.at(through_), &packet_.body[through_], size);
    through_ += size;
    board_.stir();
  }
  flow_->advance(through_);
  if (flow_->copied() == size_) end();
}

// After a failure of the port it goes on taking them, for the sender's sake.
void Receiver::take_pieces() {
  // One at a time, because MPI may copy the piece within the call, and the device can then start on it.
  const std::uint64_t until = std::min(handed_ + piece_, size_);
  if (handed_ < expected_ && pieces_.size() < kMostPiecesInFlight && until <= flow_->room()) {
    const TraceScope trace("receive a piece", until - handed_);
    MPI_Irecv(flow_->window().at(handed_), static_cast<int>(until - handed_), MPI_BYTE, packet_.peer,
              board_.link().tag_of(packet_.envelope.id), board_.link().communicator(),
              &pieces_.emplace_back(PieceInFlight{MPI_REQUEST_NULL, until}).request);
    handed_ = until;
    board_.stir();
  }
  for (; !pieces_.empty() && pieces_.back().end > expected_; pieces_.pop_back()) {
    MPI_Cancel(&pieces_.back().request);
    MPI_Wait(&pieces_.back().request, MPI_STATUS_IGNORE);
  }
  collect_pieces();
  flow_->advance(through_);
  if (through_ == expected_ && !busy()) end();
}

void Receiver::drain_arena() {
  flow_->advance(through_);
  if (through_ == expected_ && !busy()) {
    answer({.note = Note::released});
    return end();
  }
  // The sender needs no more room once the rest of the message fits.
  if (flow_->copied() == handed_ || handed_ + flow_->window().capacity >= size_) return;
  handed_ = flow_->copied();
  answer({.note = Note::drained, .size = handed_});
}

void Receiver::cancel() {
  if (stage_ != Stage::unmatched) return;
  board_.withdraw(*this, false);
  refuse(Errc::cancelled, "cancelled");
}

void Receiver::end() {
  board_.remove(packet_.peer, packet_.envelope.id);
  packet_.body = Bytes();
  ended_ = true;
}

}  // namespace headrace::transfer
