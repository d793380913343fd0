#include "shmem/locks.hpp"

#include "base/error.hpp"

namespace headrace::shmem {
namespace {

// The tail is one more than the last PE of the queue, or 0. A link is one more than the next PE, and this bit.
constexpr std::uint64_t kGranted = 1U << 31;

}  // namespace

Lock::Lock(Access& access, long* word)
    : access_(access), me_(access.segments().pe()), tail_(access.segments().locate_word(word, sizeof *word, me_)) {
  const Segments& segments = access.segments();
  tail_ = segments.at(tail_.place, static_cast<int>(tail_.place.offset / sizeof *word % segments.pes()));
}

std::uint64_t Lock::wait_for_link(std::uint64_t bits) {
  std::uint64_t seen = 0;
  access_.wait_until([&] { return ((seen = access_.fetch(link(me_), {Atomic::fetch, 4})) & bits) != 0; });
  return seen;
}

void Lock::set() {
  const std::uint64_t name = me_ + 1;
  const std::uint64_t last = access_.fetch(tail_, {Atomic::swap, 4, name});
  if (last == 0) return;
  if (last == name) fail(Errc::invalid_argument, "this PE holds the lock already");
  if (last > static_cast<std::uint64_t>(access_.segments().pes()))
    fail(Errc::invalid_argument, "the lock did not start as 0");
  access_.notify(link(static_cast<int>(last - 1)), {Atomic::bit_or, 4, name});
  wait_for_link(kGranted);
}

bool Lock::try_set() {
  if (access_.fetch(tail_, {Atomic::compare_swap, 4, me_ + 1U, 0}) == 0) return true;
  access_.give_way();
  return false;
}

void Lock::clear() {
  access_.quiet();
  const std::uint64_t name = me_ + 1;
  const std::uint64_t last = access_.fetch(tail_, {Atomic::compare_swap, 4, 0, name});
  if (last == 0) fail(Errc::invalid_argument, "the lock is not held");
  const std::uint64_t next = last == name ? 0 : wait_for_link(~kGranted) & ~kGranted;
  access_.fetch(link(me_), {Atomic::swap, 4, 0});
  if (next != 0) access_.notify(link(static_cast<int>(next - 1)), {Atomic::bit_or, 4, kGranted});
}

}  // namespace headrace::shmem
