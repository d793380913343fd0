#include "transfer/files/pump.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/trace.hpp"

namespace headrace::transfer {
namespace {

// Brings the bytes into this thread's cache.
void warm(ByteView bytes) {
  for (std::size_t i = 0; i < bytes.size(); i += 64) (void)*static_cast<const volatile std::byte*>(&bytes[i]);
}

// Threads take the pieces in order, and so never wait for a later one.
class Pump {
 public:
  Pump(Port& port, FileEnd& file, const FileEnd::Layout& layout)
      : port_(port),
        file_(file),
        plan_(port.plans()[0]),
        window_(port.window(0)),
        slots_(plan_.route == Route::pipelined ? window_.capacity / plan_.piece : 0),
        lead_(slots_.empty() ? 0 : layout.lead),
        pieces_(divide_up(lead_ + plan_.size, plan_.piece)),
        takes_turns_(layout.takes_turns),
        whole_(plan_.size) {}

  void run(ThreadPool& helpers, std::uint64_t most_threads) {
    const std::size_t threads = std::min(most_threads, slots_.empty() ? pieces_ : std::min(pieces_, slots_.size()));
    if (slots_.empty()) {
      if (!plan_.inward()) copy_and_wait(plan_.size);
      helpers.parallel_for(takes_turns_ ? 1 : threads, [&](std::size_t) { move_in_place(); });
      if (plan_.inward() && whole_ != 0) copy_and_wait(whole_);
    } else if (plan_.inward()) {
      helpers.parallel_for(threads, [&](std::size_t thread) { read_through_ring(thread, threads); });
    } else {
      for (std::uint64_t piece = 0; piece < std::min(slots_.size(), pieces_); ++piece) {
        post(piece, piece, size_of(piece));
      }
      helpers.parallel_for(threads, [&](std::size_t) { write_through_ring(); });
    }
    for (const Slot& slot : slots_) poll_until([&] { return port_.copied(slot.ticket); });
  }

  [[nodiscard]] std::uint64_t whole() const { return port_.failed() ? 0 : whole_.load(); }
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  struct alignas(64) Slot {
    std::atomic<std::uint64_t> posted = 0;  // One more than the last piece whose copy was posted.
    std::atomic<Ticket> ticket = 0;
  };

  [[nodiscard]] std::uint64_t start_of(std::uint64_t piece) const {
    return piece == 0 ? 0 : piece * plan_.piece - lead_;
  }
  [[nodiscard]] std::uint64_t size_of(std::uint64_t piece) const {
    return std::min(start_of(piece + 1), plan_.size) - start_of(piece);
  }
  [[nodiscard]] std::byte* place_in(std::size_t slot, std::uint64_t piece) const {
    return window_.base + slot * plan_.piece + (piece == 0 ? lead_ : 0);
  }
  // Pieces before a failure still move, as they would with one thread.
  [[nodiscard]] bool wanted(std::uint64_t piece) const {
    return piece < pieces_ && start_of(piece) < whole_ && !port_.failed();
  }

  void copy_and_wait(std::uint64_t size) {
    const Ticket ticket = port_.post({0, 0, size, window_.base});
    port_.kick(false);
    poll_until([&] { return port_.copied(ticket); });
  }

  void post(std::size_t slot, std::uint64_t piece, std::uint64_t size) {
    slots_[slot].ticket = port_.post({0, start_of(piece), size, place_in(slot, piece)});
    slots_[slot].posted = piece + 1;
    port_.kick(false);
  }

  void move_in_place() {
    for (std::uint64_t piece = next_++; wanted(piece); piece = next_++) move(piece, window_.base + start_of(piece));
  }

  // Each thread has slots of its own: they stay in its cache, and a thread that is held up holds up no other.
  void read_through_ring(std::size_t thread, std::size_t threads) {
    for (std::size_t slot = thread;; slot = slot + threads < slots_.size() ? slot + threads : thread) {
      poll_until([&] { return port_.copied(slots_[slot].ticket); });
      const std::uint64_t piece = next_++;
      if (!wanted(piece)) return;
      if (const std::uint64_t got = move(piece, place_in(slot, piece)); got != 0) post(slot, piece, got);
    }
  }

  // Whoever empties a slot has the device fill it again.
  void write_through_ring() {
    for (std::uint64_t piece = next_++; wanted(piece); piece = next_++) {
      const std::size_t slot = piece % slots_.size();
      poll_until(
          [&] { return !wanted(piece) || (slots_[slot].posted == piece + 1 && port_.copied(slots_[slot].ticket)); });
      if (!wanted(piece)) return;
      if (takes_turns_) warm({place_in(slot, piece), size_of(piece)});
      move(piece, place_in(slot, piece));
      if (const std::uint64_t successor = piece + slots_.size(); wanted(successor)) {
        post(slot, successor, size_of(successor));
      }
    }
  }

  // Gives the bytes that it moved.
  std::uint64_t move(std::uint64_t piece, std::byte* place) {
    std::uint64_t moved = 0;
    try {
      const TraceScope trace(plan_.inward() ? "read" : "write", size_of(piece));
      moved = file_.move(start_of(piece), {place, size_of(piece)});
      if (moved < size_of(piece)) {
        fail(Errc::truncated, "read {}: the file ends after {} of {} bytes", file_.place(), start_of(piece) + moved,
             plan_.size);
      }
    } catch (const std::exception&) {
      stop_at(start_of(piece) + moved, current_error());
    }
    return moved;
  }

  void stop_at(std::uint64_t offset, const Error& error) {
    const std::lock_guard lock(mutex_);
    if (offset >= whole_) return;
    whole_ = offset;
    failure_ = error;
  }

  Port& port_;
  FileEnd& file_;
  const Plan& plan_;
  const Window window_;
  std::vector<Slot> slots_;  // None where the window holds the whole part.
  const std::uint64_t lead_;
  const std::uint64_t pieces_;
  const bool takes_turns_;
  std::atomic<std::uint64_t> next_ = 0;
  std::atomic<std::uint64_t> whole_;  // Up to the earliest failure.
  std::mutex mutex_;
  std::optional<Error> failure_;
};

}  // namespace

Outcome pump(Port& port, FileEnd& file, ThreadPool& helpers) {
  const Plan& plan = port.plans()[0];
  Outcome outcome{{.route = plan.route, .piece_bytes = plan.piece}};
  poll_until([&] { return port.ready(0); });
  if (port.failed()) return outcome;
  try {
    const FileEnd::Layout layout = file.begin();
    if (plan.size != 0) {
      Pump pump(port, file, layout);
      pump.run(helpers, std::min(layout.most_threads, helpers.size()));
      outcome.report.bytes = pump.whole();
      outcome.report.direct_io = file.used_direct_io();
      outcome.failure = pump.failure();
    }
    file.end(outcome.report.bytes);
  } catch (const std::exception&) {
    if (!outcome.failure) outcome.failure = current_error();
  }
  return outcome;
}

}  // namespace headrace::transfer
