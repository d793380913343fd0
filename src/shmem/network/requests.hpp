#pragma once

#include <map>

#include "shmem/network/wire.hpp"

namespace headrace::shmem {

// Names an operation. They count up from 1.
using Ticket = std::uint64_t;

// The operations that this PE has begun on other nodes. Contiguous memory for which there is a key is read and written
// by the wire itself; all else goes to the target's proxy, a piece to a message. Nothing here waits, and nothing rests
// on the order in which messages arrive. Local buffers have no gaps, and are on the device only if the target has a
// key.
class Requests {
 public:
  Requests(Wire& wire, int pe) : wire_(wire), pe_(pe) {}

  Ticket put(const Target& to, Local from, const Layout& layout, const Signal* signal);
  Ticket get(Local to, const Target& from, const Layout& layout);
  // `fetched` is a word of the atomic's width in host memory, or null.
  Ticket update(const Target& word, const Atomic& atomic, void* fetched);
  // An update whose end nobody waits for.
  void notify(const Target& word, const Atomic& atomic);
  // The last ticket. Once it is settled, everything begun so far is complete at its target.
  Ticket flush();

  void take_answer(const Message& message);

  // Whether the operation's local buffer is free, or filled.
  [[nodiscard]] bool released(Ticket ticket) const;
  // Whether it and all before it have ended.
  [[nodiscard]] bool settled(Ticket ticket) const { return open_.empty() || open_.begin()->first > ticket; }
  [[nodiscard]] std::size_t open() const { return open_.size(); }

 private:
  struct Operation {
    std::byte* into = nullptr;
    std::optional<Signal> then;  // Is sent when the parts have ended.
    int parts = 0;               // Transfers and answers that are still to come,
    int borrowing = 0;           // and those of them that use the local buffer.
  };

  Ticket begin(void* into = nullptr);
  // Adds a part, which the result ends.
  Wire::Done expect(Ticket ticket, bool borrows);
  void end_part(Ticket ticket, bool borrows);
  void ask(int pe, Header header, std::span<const std::byte> data, Ticket ticket);

  Wire& wire_;
  const int pe_;
  std::map<Ticket, Operation> open_;
  Ticket last_ = 0;
  bool written_ = false;  // Since the last flush.
};

}  // namespace headrace::shmem
