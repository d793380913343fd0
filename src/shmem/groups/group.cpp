#include "shmem/groups/group.hpp"

#include "base/error.hpp"
#include "headrace/shmem/shmem.h"

namespace headrace::shmem {
namespace {

static_assert(sizeof(SyncWords) == SHMEM_SYNC_SIZE * sizeof(long));

std::size_t offset_for(Group::Side sender, int round) {
  return (sender == Group::Side::before ? offsetof(SyncWords, from_before) : offsetof(SyncWords, from_after)) +
         round * sizeof(long);
}

}  // namespace

Group::Group(Access& access, std::span<const Member> members, int rank)
    : access_(access), members_(members), size_(static_cast<int>(members.size())), rank_(rank) {}

Group::Group(Access& access, int start, int log_stride, int size, const void* words) : access_(access), size_(size) {
  const Segments& segments = access.segments();
  if (start < 0 || log_stride < 0 || log_stride >= kMostRounds || size < 1 ||
      start + (std::int64_t{size - 1} << log_stride) >= segments.pes()) {
    fail(Errc::invalid_argument, "the active set (start {}, log of stride {}, size {}) does not lie within the {} PEs",
         start, log_stride, size, segments.pes());
  }
  stride_ = 1 << log_stride;
  rank_ = (segments.pe() - start) / stride_;
  first_ = {start, segments.locate_word(words, sizeof(long), start).place};
  if (rank_ < 0 || rank_ >= size || pe(rank_) != segments.pe())
    fail(Errc::invalid_argument, "this PE is not in the active set");
}

Member Group::member(int rank) const {
  return members_.empty() ? Member{first_.pe + rank * stride_, first_.words} : members_[rank];
}

Target Group::word(int rank, std::size_t offset) const {
  const Member owner = member(rank);
  return access_.segments().at(owner.words, owner.pe).after(offset);
}

int Group::partner(Side side, int round) const {
  const std::int64_t distance = std::int64_t{1} << round;
  return static_cast<int>((rank_ + (side == Side::after ? distance : size_ - distance)) % size_);
}

Signal Group::signal(Side side, int round) const {
  const Side from = side == Side::after ? Side::before : Side::after;
  return {word(partner(side, round), offset_for(from, round)), {Atomic::add, sizeof(long), 1}};
}

void Group::tell(Side side, int round) const {
  const Signal telling = signal(side, round);
  access_.notify(telling.word, telling.update);
}

// A PE begins its last barrier by telling the next one, after all that it ever sent to that one's host memory.
bool Group::has_left(int pe) const {
  const Segments& segments = access_.segments();
  return (pe + 1) % segments.pes() == segments.pe() &&
         load_word(host_control(segments).farewell.from_before.data(), sizeof(long)) != 0;
}

// Takes the signal away again, so that the words are zeros between calls.
void Group::hear(Side side, int round) const {
  const Target own = word(rank_, offset_for(side, round));
  const int sender = pe(partner(side, round));
  access_.wait_until([&] {
    const bool hopeless = !own.here.on_device() && has_left(sender);
    if (access_.fetch(own, {Atomic::fetch, sizeof(long)}) != 0) return true;
    if (hopeless) fail(Errc::peer_failed, "PE {} has finalized or exited without making this call", sender);
    return false;
  });
  access_.fetch(own, {Atomic::add, sizeof(long), ~std::uint64_t{0}});
}

// By dissemination: after each round, a member has word of twice as many.
void Group::sync() const {
  for (int round = 0; (std::int64_t{1} << round) < size_; ++round) {
    tell(Side::after, round);
    hear(Side::before, round);
  }
}

std::vector<long> Group::share(long number) const {
  const auto post = [&](long value) {
    access_.fetch(word(rank_, offsetof(SyncWords, posted)),
                  {Atomic::swap, sizeof(long), static_cast<std::uint64_t>(value)});
  };
  post(number);
  sync();
  std::vector<long> numbers(size_);
  for (int step = 0; step < size_; ++step) {
    const int rank = (rank_ + step) % size_;
    access_.get({&numbers[rank], Locality::pageable}, word(rank, offsetof(SyncWords, posted)),
                Layout::contiguous(sizeof(long)), Completion::deferred);
  }
  access_.quiet();
  sync();
  post(0);
  return numbers;
}

}  // namespace headrace::shmem
