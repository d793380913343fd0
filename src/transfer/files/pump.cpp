#include "transfer/files/pump.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/trace.hpp"

namespace headrace::transfer {
namespace {

// Threads take pieces in order. In a ring, piece i uses slot i % slots, and so waits only for a piece before it.
class Pump {
 public:
  Pump(Port& port, FileEnd& file, std::uint64_t lead)
      : port_(port),
        file_(file),
        plan_(port.plans()[0]),
        window_(port.window(0)),
        ring_(plan_.route == Route::pipelined),
        lead_(ring_ ? lead : 0),
        pieces_(divide_up(lead_ + plan_.size, plan_.piece)),
        slots_(ring_ ? window_.capacity / plan_.piece : 0),
        whole_(plan_.size) {}

  void run(ThreadPool& helpers, unsigned threads) {
    if (!plan_.inward() && !ring_) copy_and_wait(plan_.size);
    for (std::uint64_t piece = 0; !plan_.inward() && piece < std::min<std::uint64_t>(slots_.size(), pieces_); ++piece) {
      post(piece, size_of(piece));
    }
    helpers.parallel_for(std::min<std::uint64_t>(threads, pieces_), [&](std::size_t) {
      for (std::uint64_t piece = next_++; piece < pieces_ && wanted(piece); piece = next_++) move(piece);
    });
    if (plan_.inward() && !ring_ && whole_ != 0) copy_and_wait(whole_);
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
  [[nodiscard]] std::byte* staging_of(std::uint64_t piece) const { return window_.at(lead_ + start_of(piece)); }
  // Pieces before a failure still move, as they would with one thread.
  [[nodiscard]] bool wanted(std::uint64_t piece) const { return start_of(piece) < whole_ && !port_.failed(); }

  void copy_and_wait(std::uint64_t size) {
    const Ticket ticket = port_.post({0, 0, size, window_.base});
    port_.kick(false);
    poll_until([&] { return port_.copied(ticket); });
  }

  void post(std::uint64_t piece, std::uint64_t size) {
    Slot& slot = slots_[piece % slots_.size()];
    slot.ticket = port_.post({0, start_of(piece), size, staging_of(piece)});
    slot.posted = piece + 1;
    port_.kick(false);
  }

  void await_copy(std::uint64_t of_piece, std::uint64_t for_piece) {
    const Slot& slot = slots_[of_piece % slots_.size()];
    poll_until([&] { return !wanted(for_piece) || (slot.posted == of_piece + 1 && port_.copied(slot.ticket)); });
  }

  void move(std::uint64_t piece) {
    if (ring_ && !plan_.inward()) await_copy(piece, piece);
    if (ring_ && plan_.inward() && piece >= slots_.size()) await_copy(piece - slots_.size(), piece);
    if (!wanted(piece)) return;

    std::uint64_t moved = 0;
    try {
      const TraceScope trace(plan_.inward() ? "read" : "write", size_of(piece));
      moved = file_.move(start_of(piece), {staging_of(piece), size_of(piece)});
      if (moved < size_of(piece)) {
        fail(Errc::truncated, "read {}: the file ends after {} of {} bytes", file_.place(), start_of(piece) + moved,
             plan_.size);
      }
    } catch (const std::exception&) {
      stop_at(start_of(piece) + moved, current_error());
    }
    const std::uint64_t successor = piece + slots_.size();
    if (ring_ && plan_.inward() && moved != 0) post(piece, moved);
    if (ring_ && !plan_.inward() && successor < pieces_ && wanted(successor)) post(successor, size_of(successor));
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
  const bool ring_;
  const std::uint64_t lead_;
  const std::uint64_t pieces_;
  std::vector<Slot> slots_;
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
      Pump pump(port, file, layout.lead);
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
