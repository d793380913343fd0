#include "transfer/streams/stream_port.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "device/backend.hpp"

namespace headrace::transfer {
namespace {

// Enough to fill the link; device memory is faster. More would let kernels that wait crowd out the ones they wait for.
constexpr std::uint64_t kBlocksForLink = 16;
constexpr std::uint64_t kBlocksForIpc = 32;
// Each order costs a few trips over the link, and is copied by one block.
constexpr std::uint64_t kLeastSlice = 32 * kKiB;
constexpr std::uint64_t kMostSlice = 256 * kKiB;

std::uint64_t padded(std::uint64_t window) { return round_up(window, 4 * kKiB); }

}  // namespace

Verdict::~Verdict() {
  if (outcome.failure && !seen) warn_of_unseen(*outcome.failure);
}

std::uint64_t staging_bytes(const std::vector<Plan>& plans) {
  std::uint64_t bytes = 0;
  for (const Plan& plan : plans) bytes += padded(plan.window);
  return bytes;
}

// Only spans that the caller gave as writable are written.
Span StreamPort::Part::bytes() const {
  return {const_cast<std::byte*>(span.extent().data()), span.extent().size(), span.extent().memory()};
}

StreamPort::StreamPort(const std::vector<ConstPitchedSpan>& spans, std::vector<Plan> plans,
                       std::shared_ptr<Tuner> tuner, const Lease& lease, bool host_reaches,
                       std::shared_ptr<Verdict> verdict)
    : Port(std::move(plans), std::move(tuner), lease.lane),
      lease_(lease),
      parts_(lay_out(spans, this->plans(), lease.staging, host_reaches)),
      rounds_(count_rounds()),
      book_(*lease.ring, *lease.signals, rounds_),
      unsealed_(
          std::count_if(parts_.begin(), parts_.end(), [](const Part& part) { return part.mover == Mover::kernel; })),
      verdict_(std::move(verdict)) {}

std::vector<StreamPort::Part> StreamPort::lay_out(const std::vector<ConstPitchedSpan>& spans,
                                                  const std::vector<Plan>& plans, std::byte* staging,
                                                  bool host_reaches) {
  std::vector<Part> parts;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    Part& part = parts.emplace_back(Part{spans[i], Mover::kernel, {staging, plans[i].window}});
    staging += padded(plans[i].window);
    if (plans[i].route == Route::mapped) {
      part.mover = Mover::nobody;
      part.window = {part.bytes().data(), plans[i].size};
    } else if (host_reaches || part.bytes().memory() == Memory::host) {
      part.mover = Mover::host_thread;
    } else if (plans[i].route == Route::pinned && !has_gaps(part.span)) {
      part.mover = Mover::plain_copy;
    }
  }
  return parts;
}

std::uint32_t StreamPort::count_rounds() const {
  std::uint32_t rounds = 0;
  bool packs_at_once = false;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Plan& plan = plans()[i];
    if (parts_[i].mover != Mover::kernel) continue;
    // Such sends wait for no peer, so they share the first round.
    const bool at_once = plan.operation == Operation::send && !plan.ipc && plan.rounds == 1;
    rounds += at_once && packs_at_once ? 0 : plan.rounds;
    packs_at_once = packs_at_once || at_once;
    // It packs once for IPC, and again if the receiver turns that down.
    if (plan.operation == Operation::send && plan.ipc) ++rounds;
  }
  return std::min(rounds, kMostRounds);
}

bool StreamPort::copies_plainly(std::size_t part, bool inward) const {
  return parts_[part].mover == Mover::plain_copy && plans()[part].inward() == inward;
}

bool StreamPort::times_last_copy() const { return !parts_.empty() && plans()[0].timed && copies_plainly(0, true); }

void StreamPort::queue_on(const Stream& stream) {
  device::Queue& queue = stream.queue();
  Signals& signals = *lease_.signals;
  const auto copy_plainly = [&](const auto& selected, bool to_buffer) {
    bool any = false;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i].mover != Mover::plain_copy || !selected(plans()[i])) continue;
      to_buffer ? queue.copy(parts_[i].bytes(), parts_[i].staged()) : queue.copy(parts_[i].staged(), parts_[i].bytes());
      any = true;
    }
    return any;
  };

  if (!parts_.empty() && plans()[0].timed && copies_plainly(0, false)) queue.write_flag(&signals.stage, Signals::begun);
  copy_plainly([](const Plan& plan) { return !plan.inward(); }, false);
  queue.write_flag(&signals.stage, Signals::packed);
  // The copy back has a fixed size, so the window must start out as the buffer is, in case the message is shorter.
  if (copy_plainly([](const Plan& plan) { return plan.operation == Operation::receive; }, false)) {
    queue.write_flag(&signals.stage, Signals::primed);
  }

  std::uint64_t blocks = 0;
  for (const Plan& plan : plans()) {
    const std::uint64_t most = plan.ipc ? kBlocksForIpc : kBlocksForLink;
    blocks = std::max(blocks, std::min(most, divide_up(plan.size, kLeastSlice)));
  }
  for (std::uint32_t index = 0; index < rounds_; ++index) {
    const Round round{lease_.ring, &signals.extents[index], lease_.counters, index + 1 == rounds_};
    queue.wait_flag(&signals.released, index + 1);
    stream.device().backend().kind() == device::Kind::cuda ? queue_round_on_cuda(stream, round, blocks)
                                                           : queue_round_on_host(stream, round);
  }
  queue.wait_flag(&signals.released, rounds_ + 1);

  copy_plainly([](const Plan& plan) { return plan.inward(); }, true);
  if (times_last_copy()) queue.write_flag(&signals.stage, Signals::ended);
}

bool StreamPort::reached(Signals::Stage stage) const { return device::flag_reached(lease_.signals->stage, stage); }

bool StreamPort::has_started() { return reached(Signals::begun) && takes_copies_early(); }

bool StreamPort::is_ready(std::size_t part) {
  if (parts_[part].mover != Mover::plain_copy) return true;
  return reached(plans()[part].operation == Operation::receive ? Signals::primed : Signals::packed);
}

Ticket StreamPort::post_copy(const Copy& copy) {
  const Part& part = parts_[copy.part];
  const bool gaps = has_gaps(part.span);
  const Order order{part.bytes().data(), gaps ? part.span.row_bytes() : 0, part.span.pitch(), copy.offset, copy.staging,
                    copy.size,           plans()[copy.part].inward()};
  if (part.mover == Mover::host_thread) carry_out(order, order.buffer);
  if (part.mover != Mover::kernel) return 0;
  const std::uint64_t sharers = copy.staging_on_device ? kBlocksForIpc : kBlocksForLink / 4;
  return book_.post(order, std::clamp(std::bit_ceil(copy.size / sharers), kLeastSlice, kMostSlice));
}

void StreamPort::seal(std::size_t part) {
  if (parts_[part].mover == Mover::kernel && --unsealed_ == 0) book_.seal();
}

bool StreamPort::release(Outcome& outcome) {
  if (verdict_) {
    // The copy that is queued would bring the buffer what earlier commands left in the window.
    if (outcome.failure && !failed() && !parts_.empty() && plans()[0].operation == Operation::read &&
        copies_plainly(0, true)) {
      std::memset(parts_[0].window.base, 0, parts_[0].window.capacity);
    }
    verdict_->outcome = outcome;
    verdict_->given = true;
    verdict_.reset();
    book_.close();
  }
  if (times_last_copy() && !failed() && !reached(Signals::ended)) return false;
  *retired_ = true;
  return true;
}

}  // namespace headrace::transfer
