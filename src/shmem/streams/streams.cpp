#include "shmem/streams/streams.hpp"

#include <utility>

#include "base/error.hpp"
#include "headrace/shmem/shmem.h"
#include "shmem/memory/control.hpp"
#include "shmem/watch.hpp"

namespace headrace::shmem {
namespace {

// CUDA would read or write other host memory during the call, not in the stream's order.
bool stream_reaches(Local local) { return local.on_device() || local.locality == Locality::pinned; }
bool stream_reaches(const Target& target) { return target.mapped() && target.here.on_device(); }

}  // namespace

Courier::Booking Streams::book(Lane& stream) {
  std::call_once(courier_started_, [&] { courier_.emplace(access_); });
  return {*courier_, stream};
}

bool Streams::needs_staging(Local local, const Target& target) const {
  return local.on_device() && (target.mapped() || !access_.network()->takes_directly(local, target));
}

void Streams::complete_remote(const Target& target) const {
  if (!target.mapped()) access_.network()->quiet();
}

void Streams::signal(Lane& stream, const Signal& signal) {
  if (stream_reaches(signal.word)) return stream.apply(signal.word.here.address, signal.update, nullptr);
  book(stream).run([this, signal] {
    access_.update(signal.word, signal.update);
    complete_remote(signal.word);
    return true;
  });
}

void Streams::put(Lane& stream, const Target& to, Local from, std::uint64_t bytes, std::optional<Signal> signal) {
  const Layout whole = Layout::contiguous(bytes);
  if (stream_reaches(to) && stream_reaches(from)) {
    stream.copy(to.here.address, from.address, whole);
  } else if (stream_reaches(to)) {
    book(stream).bring_in(to.here.address, bytes, [=](std::uint64_t index, Local buffer) {
      const Piece piece = piece_of(whole, index);
      copy_on_host(buffer.address, from.address + piece.from, piece.layout);
    });
  } else {
    // The courier's last put takes the signal along, unless that is for the stream to give.
    const auto carried = signal && !stream_reaches(signal->word) ? std::exchange(signal, std::nullopt) : std::nullopt;
    const auto put_last = [=, this](const Target& target, Local data, const Layout& layout) {
      access_.put(target, data, layout, Completion::deferred, carried ? &*carried : nullptr);
      complete_remote(target);
      return true;
    };
    if (!needs_staging(from, to)) {
      book(stream).run([=] { return put_last(to, from, whole); });
    } else {
      book(stream).take_out(from.address, bytes, [=, this](std::uint64_t index, Local buffer) {
        const Piece piece = piece_of(whole, index);
        if (index + 1 < count_pieces(whole))
          return access_.put(to.after(piece.to), buffer, piece.layout, Completion::blocking);
        if (carried && index > 0) complete_remote(to);
        put_last(to.after(piece.to), buffer, piece.layout);
      });
    }
  }
  if (signal) this->signal(stream, *signal);
}

void Streams::get(Lane& stream, Local to, const Target& from, std::uint64_t bytes) {
  const Layout whole = Layout::contiguous(bytes);
  if (stream_reaches(from) && stream_reaches(to)) {
    stream.copy(to.address, from.here.address, whole);
  } else if (stream_reaches(from)) {
    book(stream).take_out(from.here.address, bytes, [=](std::uint64_t index, Local buffer) {
      const Piece piece = piece_of(whole, index);
      copy_on_host(to.address + piece.to, buffer.address, piece.layout);
    });
  } else if (needs_staging(to, from)) {
    book(stream).bring_in(to.address, bytes, [=, this](std::uint64_t index, Local buffer) {
      const Piece piece = piece_of(whole, index);
      access_.get(buffer, from.after(piece.from), piece.layout, Completion::blocking);
    });
  } else {
    book(stream).run([=, this] {
      access_.get(to, from, whole, Completion::blocking);
      return true;
    });
  }
}

Streams::Probe& Streams::probe() {
  std::call_once(probe_started_, [&] {
    Accelerator& accelerator = access_.gpu().accelerator();
    probe_ = {accelerator.pin(map_private(page_size()), page_size(), Owner::proxy),
              accelerator.make_lane(Owner::proxy)};
  });
  return probe_;
}

void Streams::wait(Lane& stream, const Target& word, int comparison, std::uint64_t value) {
  const Comparison test(comparison, sizeof value, false);
  auto* address = reinterpret_cast<std::uint64_t*>(word.here.address);
  if (!word.here.on_device())
    return book(stream).run([=] { return test.holds(load_word(address, sizeof value), value); });

  const bool is_count = value < INT64_MAX;
  if (comparison == SHMEM_CMP_EQ) return stream.await(address, Lane::Until::equal, value);
  if (comparison == SHMEM_CMP_GE && is_count) return stream.await(address, Lane::Until::at_least, value);
  if (comparison == SHMEM_CMP_GT && is_count) return stream.await(address, Lane::Until::at_least, value + 1);
  if (comparison == SHMEM_CMP_NE && value == 0) return stream.await(address, Lane::Until::any_bit, UINT64_MAX);
  // A stream has no other comparisons, and a kernel that spun would hold a shared GPU for whole time slices.
  book(stream).run([=, &reader = probe()] {
    auto* seen = reinterpret_cast<std::uint64_t*>(reader.pinned.get());
    reader.lane->apply(address, {}, seen);
    reader.lane->finish();
    return test.holds(*seen, value);
  });
}

// By dissemination. The words only grow if this PE's barriers pass in order, whichever streams they are on.
void Streams::barrier(Lane& stream) {
  if (stream.capturing())
    fail(Errc::unsupported, "each barrier has a number of its own, so a CUDA graph cannot capture it");
  const Segments& segments = access_.segments();
  DeviceControl* control = device_control(segments);
  const std::uint64_t number = ++barriers_;
  stream.await(&control->passed, Lane::Until::at_least, number - 1);
  for (int round = 0; (std::int64_t{1} << round) < segments.pes(); ++round) {
    const auto partner = static_cast<int>((segments.pe() + (std::int64_t{1} << round)) % segments.pes());
    std::uint64_t* reached = &control->reached[round];
    signal(stream, {segments.locate(reached, sizeof number, partner), {Atomic::swap, sizeof number, number}});
    stream.await(reached, Lane::Until::at_least, number);
  }
  stream.store(&control->passed, number, sizeof number);
}

}  // namespace headrace::shmem
