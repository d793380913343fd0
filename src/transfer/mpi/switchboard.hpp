#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "transfer/mpi/arena.hpp"
#include "transfer/mpi/half.hpp"
#include "transfer/mpi/link.hpp"

namespace headrace::transfer {

class Receiver;
class Sender;

// Matches messages with receives by MPI's rules, and brings each later packet to the half that it concerns. Only the
// channel's thread uses it.
class Switchboard {
 public:
  Switchboard(Link& link, Arena& arena) : link_(link), arena_(arena) {}

  [[nodiscard]] Link& link() const { return link_; }
  [[nodiscard]] Arena& arena() const { return arena_; }

  // Routes the packets that have arrived.
  void poll();

  // Gives the message's id. Sends with one context, peer and tag are announced in the order in which they were added.
  std::uint64_t add(Sender& sender);
  [[nodiscard]] bool is_next(const Sender& sender) const;
  void announce(const Sender& sender, const Envelope& envelope, Bytes body);
  void remove(std::uint64_t id) { senders_.erase(id); }

  // May match it at once.
  void add(Receiver& receiver);
  // For one that is not matched. With `drop_its_message`, the message that it would have matched is not kept.
  void withdraw(const Receiver& receiver, bool drop_its_message);
  void remove(int peer, std::uint64_t id);

  // This rank will add no more receives, so offers that find none are turned down.
  void stop_receiving();
  // Whether a peer, or MPI_ANY_SOURCE, is known to have no more for this rank. It asks them, and they answer
  // once they are closing.
  bool has_finished_sending(int peer);
  [[nodiscard]] bool closing() const { return !receiving_; }
  // Whether a message is expected, if only to be dropped.
  [[nodiscard]] bool expecting() const { return !posted_.empty(); }

  // Whether anything has moved since the last time this was asked.
  void stir() { stirred_ = true; }
  bool stirred() { return std::exchange(stirred_, false); }

 private:
  // The peer, the context and the tag.
  using Turn = std::tuple<int, std::uint64_t, int>;

  struct Posted {
    Address address;
    Receiver* receiver;  // Null once it has failed.
  };

  static Turn turn_of(const Sender& sender);
  void route(Packet packet);
  void arrive(Packet packet);
  void connect(Receiver* receiver, Packet packet);
  void answer_askers();
  void turn_down(const Packet& packet, Note note);

  Link& link_;
  Arena& arena_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Sender*> senders_;
  std::map<Turn, std::deque<const Sender*>> turns_;
  std::list<Posted> posted_;
  std::list<Packet> unexpected_;
  std::map<std::pair<int, std::uint64_t>, Receiver*> receivers_;  // Of offers, by peer and id.
  bool receiving_ = true;
  std::set<int> asked_;
  std::set<int> finished_;
  std::set<int> askers_;  // Not yet answered.
  bool stirred_ = false;
};

}  // namespace headrace::transfer
