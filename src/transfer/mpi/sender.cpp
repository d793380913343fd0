#include "transfer/mpi/sender.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "transfer/mpi/switchboard.hpp"

namespace headrace::transfer {
namespace {

// Room in the arena usually comes within a millisecond. But it may be held by messages whose receives come only after
// this one's, so in the end the message goes through MPI.
constexpr std::chrono::milliseconds kPatienceForArena(20);
// Far more than the receiver takes at once, so that it never waits to hear of the next.
constexpr std::size_t kMostPiecesSent = 32;

}  // namespace

Sender::Sender(Switchboard& board, Port& port, std::size_t part, const Address& address, Pace& pace,
               const Sender* previous)
    : Half(board, port, part, address, pace), previous_(previous) {
  ended_ = address.rank == MPI_PROC_NULL;
  if (ended_) return;
  size_ = plan_.size;
  id_ = board_.add(*this);
}

// The receiver nearly always agrees to IPC, so the arena is filled without waiting to hear.
void Sender::prepare() {
  if (!plan_.ipc) return;
  if (!reserved_ && (reserved_ = board_.arena().reserve(id_, size_))) {
    start_flow(*reserved_, true);
    tentative_ = true;
  }
  if (reserved_) flow_->advance(reserved_->capacity);
  // The answer may be long in coming.
  pace_.pause = pace_.pause || pace_.posted;
}

void Sender::step() {
  if (!port_.ready(part_)) return;
  if (port_.failed() || failure_) return give_up();
  switch (stage_) {
    case Stage::preparing:
      // A rank could never receive from itself on the same stream if it did not keep the message.
      return size_ <= kMostWhole || address_.peer == board_.link().rank() ? send_whole() : offer();
    case Stage::offered:
      if (flow_) flow_->advance(flow_->window().capacity);
      return;
    case Stage::by_pieces:
      return send_pieces();
    case Stage::by_ipc:
      return fill_arena();
  }
}

bool Sender::may_announce() const {
  return (previous_ == nullptr || previous_->announced()) && board_.is_next(*this) &&
         !board_.link().congested(address_.peer);
}

void Sender::announce(Envelope envelope, Bytes body) {
  envelope.source = address_.own_rank;
  envelope.tag = address_.tag;
  envelope.context = address_.context;
  envelope.id = id_;
  envelope.size = size_;
  board_.announce(*this, envelope, std::move(body));
}

void Sender::send_whole() {
  if (!flow_) {
    try {
      body_.reserve(size_ + sizeof(Envelope));
    } catch (const std::bad_alloc&) {
      failure_ =
          Error(Errc::out_of_memory, fmt::format("send {} bytes to this same rank: no memory to keep them", size_));
      return;
    }
    start_flow(port_.window(part_), false);
  }
  const Window& window = flow_->window();
  flow_->advance(body_.size() + window.capacity);
  while (body_.size() < flow_->copied() && !port_.failed()) {
    const std::uint64_t size =
        std::min(flow_->copied() - body_.size(), window.capacity - body_.size() % window.capacity);
    const std::byte* const start = window.at(body_.size());
    body_.insert(body_.end(), start, start + size);
    board_.stir();
  }
  if (body_.size() < size_ || !may_announce()) return;
  announce({.note = Note::whole}, std::move(body_));
  end();
}

void Sender::offer() {
  const auto now = Port::Clock::now();
  if (!plan_.ipc) {
    if (!flow_) start_flow(port_.window(part_), false);
    flow_->advance(flow_->window().capacity);
    // Otherwise the tuner would take the first copy for time spent waiting for the peer.
    if (plan_.timed && flow_->copied() == 0) return;
  }
  if (!may_announce()) return;
  if (plan_.ipc) {
    prepare();
    if (!waiting_since_) waiting_since_ = now;
    if (!reserved_ && now - *waiting_since_ < kPatienceForArena) return;
  }
  Envelope envelope{.note = Note::offer, .piece = plan_.piece};
  if (reserved_) {
    envelope.arena_offset = board_.arena().offset_of(*reserved_);
    envelope.arena_bytes = reserved_->capacity;
  }
  announce(envelope);
  stage_ = Stage::offered;
  waiting_since_ = now;
}

void Sender::hear(const Envelope& envelope) {
  if (envelope.note == Note::drained) {
    through_ = envelope.size;
    return;
  }
  port_.discount(Port::Clock::now() - *waiting_since_);
  tentative_ = false;
  if (envelope.note == Note::by_ipc) {
    stage_ = Stage::by_ipc;
    route_ = Route::ipc;
    piece_ = flow_->batch();
    return;
  }
  stage_ = Stage::by_pieces;
  if (envelope.note == Note::by_pieces) {
    piece_ = envelope.piece;
    if (plan_.ipc) start_flow(port_.window(part_), false);
    return;
  }
  // As in MPI, it is the receive that fails when a message is dropped.
  handed_ = through_ = size_;
  if (envelope.note == Note::unwanted) {
    failure_ = Error(Errc::peer_failed, fmt::format("send to rank {} with tag {}: that rank has finished receiving",
                                                    address_.rank, address_.tag));
  }
}

void Sender::send_pieces() {
  collect_pieces();
  if (flow_) flow_->advance(handed_ == size_ ? 0 : through_ + flow_->window().capacity);
  while (handed_ < size_ && pieces_.size() < kMostPiecesSent) {
    const std::uint64_t end = std::min(handed_ + piece_, size_);
    if (end > flow_->copied() || port_.failed()) break;
    const TraceScope trace("send a piece", end - handed_);
    MPI_Isend(flow_->window().at(handed_), static_cast<int>(end - handed_), MPI_BYTE, address_.peer,
              board_.link().tag_of(id_), board_.link().communicator(),
              &pieces_.emplace_back(PieceInFlight{MPI_REQUEST_NULL, end}).request);
    handed_ = end;
  }
  if (through_ == size_ && !busy()) end();
}

void Sender::fill_arena() {
  flow_->advance(through_ + flow_->window().capacity);
  if (flow_->copied() == handed_ || port_.failed()) return;
  handed_ = flow_->copied();
  board_.link().send(address_.peer, {.note = Note::filled, .id = id_, .size = handed_});
  // The arena stays reserved until the receiver releases it, but the stream need not wait for that.
  if (handed_ == size_) end();
}

// The matching receive fails too, rather than wait for ever.
void Sender::give_up() {
  if (stage_ == Stage::preparing) {
    if (flow_) flow_->advance(0);
    if (!may_announce() || busy()) return;
    announce({.note = Note::failed});
    return end();
  }
  if (!std::exchange(gave_up_, true) && handed_ < size_) {
    board_.link().send(address_.peer, {.note = Note::broken, .id = id_, .size = handed_});
  }
  collect_pieces();
  if (flow_) flow_->advance(0);
  if (busy()) return;
  end();
}

void Sender::cancel() {
  if (failure_ || (stage_ != Stage::preparing && stage_ != Stage::offered)) return;
  failure_ = Error(Errc::cancelled, fmt::format("send to rank {} with tag {}: cancelled", address_.rank, address_.tag));
}

void Sender::end() {
  // Otherwise it is for the receiver to release.
  if (reserved_ && (stage_ != Stage::by_ipc || handed_ == 0)) board_.arena().release(id_);
  board_.remove(id_);
  ended_ = true;
}

}  // namespace headrace::transfer
