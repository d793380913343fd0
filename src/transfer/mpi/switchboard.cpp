#include "transfer/mpi/switchboard.hpp"

#include <algorithm>

#include "transfer/mpi/receiver.hpp"
#include "transfer/mpi/sender.hpp"

namespace headrace::transfer {
namespace {

// So that a flood of packets cannot keep the commands from their turn.
constexpr int kMostPacketsAtOnce = 256;

bool matches(const Address& wanted, const Envelope& envelope) {
  return wanted.context == envelope.context && (wanted.rank == MPI_ANY_SOURCE || wanted.rank == envelope.source) &&
         (wanted.tag == MPI_ANY_TAG || wanted.tag == envelope.tag);
}

}  // namespace

void Switchboard::poll() {
  for (int count = 0; count < kMostPacketsAtOnce; ++count) {
    std::optional<Packet> packet = link_.receive();
    if (!packet) break;
    route(std::move(*packet));
    stir();
  }
  if (!receiving_) answer_askers();
}

// A half that has failed may be gone when its peer's last packets come.
void Switchboard::route(Packet packet) {
  const Envelope& envelope = packet.envelope;
  switch (envelope.note) {
    case Note::whole:
    case Note::offer:
    case Note::failed:
      return arrive(std::move(packet));
    case Note::any_more:
      askers_.insert(packet.peer);
      return;
    case Note::no_more:
      finished_.insert(packet.peer);
      return;
    case Note::released:
      return arena_.release(envelope.id);
    case Note::filled:
    case Note::broken:
      if (const auto found = receivers_.find({packet.peer, envelope.id}); found != receivers_.end()) {
        return found->second->hear(envelope);
      }
      for (Packet& waiting : unexpected_) {
        if (waiting.peer == packet.peer && waiting.envelope.id == envelope.id) waiting.envelope.note = Note::failed;
      }
      return;
    default:
      if (const auto found = senders_.find(envelope.id); found != senders_.end()) found->second->hear(envelope);
  }
}

void Switchboard::arrive(Packet packet) {
  const auto found = std::find_if(posted_.begin(), posted_.end(),
                                  [&](const Posted& posted) { return matches(posted.address, packet.envelope); });
  if (found != posted_.end()) {
    Receiver* const receiver = found->receiver;
    posted_.erase(found);
    return connect(receiver, std::move(packet));
  }
  receiving_ ? unexpected_.push_back(std::move(packet)) : turn_down(packet, Note::unwanted);
}

void Switchboard::connect(Receiver* receiver, Packet packet) {
  if (receiver == nullptr) return turn_down(packet, Note::dropped);
  if (packet.envelope.note == Note::offer) receivers_[{packet.peer, packet.envelope.id}] = receiver;
  receiver->match(std::move(packet));
}

void Switchboard::turn_down(const Packet& packet, Note note) {
  if (packet.envelope.note == Note::offer) link_.send(packet.peer, {.note = note, .id = packet.envelope.id});
}

Switchboard::Turn Switchboard::turn_of(const Sender& sender) {
  return {sender.address().peer, sender.address().context, sender.address().tag};
}

std::uint64_t Switchboard::add(Sender& sender) {
  turns_[turn_of(sender)].push_back(&sender);
  senders_[++last_id_] = &sender;
  return last_id_;
}

bool Switchboard::is_next(const Sender& sender) const { return turns_.at(turn_of(sender)).front() == &sender; }

void Switchboard::announce(const Sender& sender, const Envelope& envelope, Bytes body) {
  link_.send(sender.address().peer, envelope, std::move(body));
  const auto turn = turns_.find(turn_of(sender));
  turn->second.pop_front();
  if (turn->second.empty()) turns_.erase(turn);
  stir();
}

void Switchboard::add(Receiver& receiver) {
  const auto found = std::find_if(unexpected_.begin(), unexpected_.end(),
                                  [&](const Packet& packet) { return matches(receiver.address(), packet.envelope); });
  if (found == unexpected_.end()) return posted_.push_back({receiver.address(), &receiver});
  Packet packet = std::move(*found);
  unexpected_.erase(found);
  connect(&receiver, std::move(packet));
}

void Switchboard::withdraw(const Receiver& receiver, bool drop_its_message) {
  const auto found =
      std::find_if(posted_.begin(), posted_.end(), [&](const Posted& posted) { return posted.receiver == &receiver; });
  found->receiver = nullptr;
  if (!drop_its_message) posted_.erase(found);
}

void Switchboard::remove(int peer, std::uint64_t id) { receivers_.erase({peer, id}); }

bool Switchboard::has_finished_sending(int peer) {
  const bool any = peer == MPI_ANY_SOURCE;
  for (int rank = any ? 0 : peer; rank < (any ? link_.size() : peer + 1); ++rank) {
    if (asked_.insert(rank).second) link_.send(rank, {.note = Note::any_more});
    if (!finished_.contains(rank)) return false;
  }
  return true;
}

// A rank that has stopped receiving adds no sends either.
void Switchboard::answer_askers() {
  for (auto asker = askers_.begin(); asker != askers_.end();) {
    const auto next = turns_.lower_bound({*asker, 0, 0});
    const bool more = next != turns_.end() && std::get<0>(next->first) == *asker;
    if (!more) link_.send(*asker, {.note = Note::no_more});
    asker = more ? std::next(asker) : askers_.erase(asker);
  }
}

void Switchboard::stop_receiving() {
  receiving_ = false;
  for (const Packet& packet : std::exchange(unexpected_, {})) turn_down(packet, Note::unwanted);
}

}  // namespace headrace::transfer
