#include "shmem/network/requests.hpp"

#include <utility>

#include "base/sizes.hpp"
#include "shmem/host_memory.hpp"

namespace headrace::shmem {
namespace {

// Up to here, the proxy's copy of a put costs less than the round trip between a write and its signal.
constexpr std::uint64_t kMostBytesWithSignal = 64 * kKiB;

Header with_update(Header header, const Target& word, const Atomic& atomic) {
  header.updates = true;
  header.word = word.place;
  header.atomic = atomic;
  return header;
}

}  // namespace

Ticket Requests::begin(void* into) {
  open_.emplace_hint(open_.end(), ++last_, Operation{static_cast<std::byte*>(into)});
  return last_;
}

Wire::Done Requests::expect(Ticket ticket, bool borrows) {
  Operation& operation = open_.at(ticket);
  ++operation.parts;
  if (!borrows) return [this, ticket] { end_part(ticket, false); };
  ++operation.borrowing;
  return [this, ticket] { end_part(ticket, true); };
}

void Requests::end_part(Ticket ticket, bool borrows) {
  Operation& operation = open_.at(ticket);
  if (borrows) --operation.borrowing;
  if (--operation.parts > 0) return;
  if (const auto signal = std::exchange(operation.then, std::nullopt)) {
    return ask(signal->word.pe, with_update({.kind = Header::update}, signal->word, signal->update), {}, ticket);
  }
  open_.erase(ticket);
}

void Requests::ask(int pe, Header header, std::span<const std::byte> data, Ticket ticket) {
  header.origin = pe_;
  header.ticket = ticket;
  expect(ticket, open_.at(ticket).into != nullptr);  // The answer.
  wire_.send(pe, header, data, data.empty() ? nullptr : expect(ticket, true));
}

void Requests::take_answer(const Message& message) {
  const Header& header = message.header;
  std::byte* into = open_.at(header.ticket).into;
  if (message.descriptor != nullptr) {
    return wire_.receive(message, into + header.position, [this, ticket = header.ticket] { end_part(ticket, true); });
  }
  if (header.fetches) store_word(into, header.atomic.operand, header.atomic.width);
  if (message.size > 0) std::memcpy(into + header.position, message.data.data(), message.size);
  end_part(header.ticket, into != nullptr);
}

Ticket Requests::put(const Target& to, Local from, const Layout& layout, const Signal* signal) {
  const Ticket ticket = begin();
  const bool goes_with_signal = signal != nullptr && !from.on_device() && layout.bytes() <= kMostBytesWithSignal;
  if (!layout.strided() && !goes_with_signal && wire_.has_key(to.pe, to.place.region)) {
    wire_.write(to, from, layout.bytes(), expect(ticket, true));
    if (signal == nullptr) {
      written_ = true;
    } else {
      wire_.flush(to.pe, expect(ticket, false));
      open_.at(ticket).then = *signal;
    }
    return ticket;
  }
  const std::uint64_t pieces = count_pieces(layout);
  if (signal != nullptr && pieces > 1) open_.at(ticket).then = *signal;
  for (std::uint64_t index = 0; index < pieces; ++index) {
    const Piece piece = piece_of(layout, index);
    Header header{.kind = Header::put, .place = to.after(piece.to).place, .layout = piece.layout};
    if (signal != nullptr && pieces == 1) header = with_update(header, signal->word, signal->update);
    ask(to.pe, header, {from.address + piece.from, piece.layout.bytes()}, ticket);
  }
  return ticket;
}

Ticket Requests::get(Local to, const Target& from, const Layout& layout) {
  const Ticket ticket = begin(to.address);
  if (!layout.strided() && wire_.has_key(from.pe, from.place.region)) {
    wire_.read(to, from, layout.bytes(), expect(ticket, true));
    return ticket;
  }
  for (std::uint64_t index = 0; index < count_pieces(layout); ++index) {
    const Piece piece = piece_of(layout, index);
    ask(from.pe,
        {.kind = Header::get, .position = piece.to, .place = from.after(piece.from).place, .layout = piece.layout}, {},
        ticket);
  }
  return ticket;
}

Ticket Requests::update(const Target& word, const Atomic& atomic, void* fetched) {
  const Ticket ticket = begin(fetched);
  ask(word.pe, with_update({.kind = Header::update, .fetches = fetched != nullptr}, word, atomic), {}, ticket);
  return ticket;
}

void Requests::notify(const Target& word, const Atomic& atomic) {
  wire_.send(word.pe, with_update({.kind = Header::update, .origin = pe_}, word, atomic), {}, nullptr);
}

Ticket Requests::flush() {
  if (std::exchange(written_, false)) wire_.flush(std::nullopt, expect(begin(), false));
  return last_;
}

bool Requests::released(Ticket ticket) const {
  const auto found = open_.find(ticket);
  return found == open_.end() || found->second.borrowing == 0;
}

}  // namespace headrace::shmem
