#include "shmem/streams/courier.hpp"

#include <pthread.h>

#include <array>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace headrace::shmem {
namespace {

constexpr std::uint64_t kBuffers = 4;
constexpr std::uint64_t kBufferBytes = kBuffers * kPieceBytes;
constexpr std::uint64_t kTrackBytes = kBufferBytes + 64 * kKiB;

}  // namespace

Local Courier::Track::buffer(std::uint64_t index) const {
  return {pinned.get() + index % kBuffers * kPieceBytes, Locality::pinned};
}
std::uint64_t* Courier::Track::reached() const { return reinterpret_cast<std::uint64_t*>(pinned.get() + kBufferBytes); }
std::uint64_t* Courier::Track::served() const {
  return reinterpret_cast<std::uint64_t*>(pinned.get() + kBufferBytes + 128);
}

Courier::Courier(Access& access) : access_(access), thread_([this] { run(); }) {
  ::pthread_setname_np(thread_.native_handle(), "headrace-stream");
}

Courier::~Courier() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

Courier::Track& Courier::claim(const Lane& stream) {
  if (stream.capturing()) fail(Errc::unsupported, "this call needs a host thread, so a CUDA graph cannot capture it");
  const std::uint64_t identity = stream.identity();
  std::unique_lock lock(mutex_);
  auto track = std::find_if(tracks_.begin(), tracks_.end(), [&](const Track& each) { return each.stream == identity; });
  if (track == tracks_.end()) {
    track = std::find_if(tracks_.begin(), tracks_.end(), [](const Track& each) {
      return each.bookings == 0 && each.orders.empty() && load_word(each.reached(), 8) == each.marks;
    });
  }
  if (track == tracks_.end()) {
    lock.unlock();
    Mapping pinned = access_.gpu().accelerator().pin(map_private(kTrackBytes), kTrackBytes, Owner::program);
    lock.lock();
    track = tracks_.emplace(tracks_.end());
    track->pinned = std::move(pinned);
  }
  track->stream = identity;
  ++track->bookings;
  return *track;
}

bool Courier::serve_tracks() {
  bool ended = false;
  std::unique_lock lock(mutex_);
  for (Track& track : tracks_) {
    if (track.orders.empty() || load_word(track.reached(), 8) < track.orders.front().mark) continue;
    const Step& step = track.orders.front().step;
    lock.unlock();
    const bool done = step();
    if (done) store_word(track.served(), *track.served() + 1, 8);
    lock.lock();
    if (!done) continue;
    track.orders.pop_front();
    --pending_;
    ended = true;
  }
  return ended;
}

void Courier::run() try {
  while (true) {
    bool stopping = false;
    {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return pending_ > 0 || stopping_; });
    }
    access_.wait_until([&] {
      if (serve_tracks()) return true;
      const std::lock_guard lock(mutex_);
      return stopping = stopping_;
    });
    if (stopping) return;
  }
} catch (...) {
  fail_job("an operation on a stream");
}

Courier::Booking::Booking(Courier& courier, Lane& stream)
    : courier_(courier), stream_(stream), track_(courier.claim(stream)), one_thread_(track_.booking) {}

Courier::Booking::~Booking() {
  const std::lock_guard lock(courier_.mutex_);
  --track_.bookings;
}

std::uint64_t Courier::Booking::order(std::uint64_t mark, Step step) {
  {
    const std::lock_guard lock(courier_.mutex_);
    track_.orders.push_back({mark, std::move(step)});
    ++courier_.pending_;
  }
  courier_.wake_.notify_one();
  return ++track_.ordered;
}

std::uint64_t Courier::Booking::order_piece(std::uint64_t mark, std::uint64_t index, const Carry& carry) {
  return order(mark, [carry, index, buffer = track_.buffer(index)] {
    carry(index, buffer);
    return true;
  });
}

std::uint64_t Courier::Booking::set_mark() {
  stream_.store(track_.reached(), ++track_.marks, 8);
  return track_.marks;
}

void Courier::Booking::await(std::uint64_t order) { stream_.await(track_.served(), Lane::Until::at_least, order); }

void Courier::Booking::run(Step step) { await(order(set_mark(), std::move(step))); }

void Courier::Booking::take_out(const std::byte* device_memory, std::uint64_t bytes, const Carry& carry) {
  const Layout whole = Layout::contiguous(bytes);
  std::uint64_t last = 0;
  for (std::uint64_t index = 0; index < count_pieces(whole); ++index) {
    const Piece piece = piece_of(whole, index);
    if (index >= kBuffers) await(last - kBuffers + 1);
    stream_.copy(track_.buffer(index).address, device_memory + piece.from, piece.layout);
    last = order_piece(set_mark(), index, carry);
  }
  await(last);
}

void Courier::Booking::bring_in(std::byte* device_memory, std::uint64_t bytes, const Carry& carry) {
  const Layout whole = Layout::contiguous(bytes);
  std::array<std::uint64_t, kBuffers> emptied{};
  emptied.fill(set_mark());
  for (std::uint64_t index = 0; index < count_pieces(whole); ++index) {
    const Piece piece = piece_of(whole, index);
    await(order_piece(emptied[index % kBuffers], index, carry));
    stream_.copy(device_memory + piece.to, track_.buffer(index).address, piece.layout);
    emptied[index % kBuffers] = set_mark();
  }
}

}  // namespace headrace::shmem
