#pragma once

#include <mpi.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "base/sizes.hpp"

namespace headrace::transfer {

// The protocol is described in docs/transfers.md.
enum class Note : std::uint32_t {
  // These are matched with receives.
  whole,   // The message itself follows the envelope.
  offer,   // It has `size` bytes, in pieces of up to `piece`, or in the sender's arena if `arena_bytes` is not 0.
  failed,  // The send failed before it began.
  // Answers to an offer.
  by_pieces,  // Of `piece` bytes.
  by_ipc,
  dropped,   // The receive has failed.
  unwanted,  // There will be no receive.
  // From the sender.
  filled,  // The arena has had the first `size` bytes.
  broken,  // Only the first `size` bytes will come.
  // From the receiver.
  drained,   // It has taken the first `size` bytes from the arena.
  released,  // It has finished with the arena.
  // So that no receive waits for a rank that has gone.
  any_more,  // A receive is still waiting.
  no_more,   // This rank is closing, and has announced all its messages for that one.
};

struct Envelope {
  Note note = Note::whole;
  std::int32_t source = 0;  // The sender's rank in the context.
  std::int64_t tag = 0;
  std::uint64_t context = 0;
  std::uint64_t id = 0;  // The sender's number for the message.
  std::uint64_t size = 0;
  std::uint64_t piece = 0;
  std::uint64_t arena_offset = 0;
  std::uint64_t arena_bytes = 0;
};
static_assert(sizeof(Envelope) == 64);

// Messages up to this size travel with their envelope, and so wait for no receive.
inline constexpr std::uint64_t kMostWhole = 64 * kKiB;

struct Packet {
  int peer = 0;
  Envelope envelope;
  Bytes body;
};

// Carries packets, in order between any two ranks, over a communicator of its own. One thread at a time may use it. An
// error of MPI on that communicator ends the job, since MPI promises nothing after one.
class Link {
 public:
  // Collective.
  explicit Link(MPI_Comm parent);
  // Once every rank's link is flushed. There is no destructor, because none could call MPI after MPI_Finalize.
  void close();

  [[nodiscard]] MPI_Comm communicator() const { return communicator_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  // The MPI tag for the pieces of a message.
  [[nodiscard]] int tag_of(std::uint64_t id) const { return 1 + static_cast<int>(id % most_tag_); }

  void send(int peer, const Envelope& envelope, Bytes body = {});
  std::optional<Packet> receive();
  // Makes `receive` give a packet that its sender knows to have been taken, even if it is still on its way.
  void catch_up();

  // Whether every packet has been taken by its peer.
  [[nodiscard]] bool flushed() const { return requests_.empty() && arrived_.empty(); }
  // Whether so much is waiting for that peer to take it that further messages should hold back.
  [[nodiscard]] bool congested(int peer) const;

 private:
  void listen();
  void accept(const MPI_Status& status);
  bool stop_listening(MPI_Status& status);
  void forget_taken();

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  int most_tag_ = 0;
  Bytes inbox_;
  MPI_Request listening_ = MPI_REQUEST_NULL;
  std::deque<Packet> arrived_;
  std::vector<MPI_Request> requests_;
  std::vector<std::pair<int, Bytes>> outgoing_;  // For each request, the peer and the packet.
  std::map<int, std::uint64_t> burdens_;         // By peer.
};

}  // namespace headrace::transfer
