#include "shmem/watch.hpp"

#include <random>

#include "base/error.hpp"
#include "headrace/shmem/shmem.h"

namespace headrace::shmem {
namespace {

class Watcher {
 public:
  Watcher(Access& access, const WatchSet& set)
      : access_(access), set_(set), width_(set.comparison.width()), words_{0, {}, {set.words, Locality::pageable}} {
    if (set.count == 0) return;
    const Segments& segments = access.segments();
    words_ = segments.locate_word(set.words, width_, segments.pe());
    words_ = segments.locate(set.words, size_of_array(set.count, width_), segments.pe());
    if (words_.here.on_device()) copy_.resize(set.count * width_);
  }

  [[nodiscard]] bool includes(std::size_t index) const { return set_.excluded == nullptr || set_.excluded[index] == 0; }
  [[nodiscard]] bool empty() const {
    std::size_t index = 0;
    while (index < set_.count && !includes(index)) ++index;
    return index == set_.count;
  }
  [[nodiscard]] bool meets(std::size_t index) const {
    const std::byte* words = copy_.empty() ? words_.here.address : copy_.data();
    const std::byte* value = static_cast<const std::byte*>(set_.values) + (set_.value_each ? index * width_ : 0);
    return set_.comparison.holds(load_word(words + index * width_, width_), load_word(value, width_));
  }

  // Calls `look` once or until it is true, each time with fresh words.
  template <class Look>
  bool poll(Patience patience, const Look& look) {
    const auto fresh_look = [&] {
      if (!copy_.empty())
        access_.get({copy_.data(), Locality::pageable}, words_, Layout::contiguous(copy_.size()), Completion::blocking);
      return look();
    };
    if (patience == Patience::wait) {
      access_.wait_until(fresh_look);
    } else if (!fresh_look()) {
      access_.give_way();
      return false;
    }
    return true;
  }

 private:
  Access& access_;
  const WatchSet& set_;
  const std::uint64_t width_;
  Target words_;
  std::vector<std::byte> copy_;  // Of words on the device.
};

}  // namespace

Comparison::Comparison(int operation, std::uint64_t width, bool is_signed)
    : operation_(operation), width_(width), sign_(std::uint64_t{is_signed} << (8 * width - 1)) {
  if (operation < SHMEM_CMP_EQ || operation > SHMEM_CMP_LE) {
    fail(Errc::invalid_argument, "{} is not one of the SHMEM_CMP_ constants", operation);
  }
}

bool Comparison::holds(std::uint64_t word, std::uint64_t value) const {
  word ^= sign_;
  value ^= sign_;
  switch (operation_) {
    case SHMEM_CMP_EQ:
      return word == value;
    case SHMEM_CMP_NE:
      return word != value;
    case SHMEM_CMP_GT:
      return word > value;
    case SHMEM_CMP_GE:
      return word >= value;
    case SHMEM_CMP_LT:
      return word < value;
    default:
      return word <= value;
  }
}

bool watch_all(Access& access, const WatchSet& set, Patience patience) {
  Watcher watcher(access, set);
  std::size_t met = 0;
  return watcher.poll(patience, [&] {
    while (met < set.count && (!watcher.includes(met) || watcher.meets(met))) ++met;
    return met == set.count;
  });
}

// Starts anywhere, so that a word that always meets the condition hides no other.
std::size_t watch_any(Access& access, const WatchSet& set, Patience patience) {
  thread_local std::minstd_rand random;
  Watcher watcher(access, set);
  if (watcher.empty()) return SIZE_MAX;
  std::size_t index = random() % set.count;
  const bool found = watcher.poll(patience, [&] {
    for (std::size_t tried = 0; tried < set.count; ++tried, index = index + 1 == set.count ? 0 : index + 1) {
      if (watcher.includes(index) && watcher.meets(index)) return true;
    }
    return false;
  });
  return found ? index : SIZE_MAX;
}

std::size_t watch_some(Access& access, const WatchSet& set, Patience patience, std::size_t* indices) {
  Watcher watcher(access, set);
  if (watcher.empty()) return 0;
  std::size_t found = 0;
  watcher.poll(patience, [&] {
    for (std::size_t index = 0; index < set.count; ++index) {
      if (watcher.includes(index) && watcher.meets(index)) indices[found++] = index;
    }
    return found > 0;
  });
  return found;
}

std::uint64_t wait_for_word(Access& access, const Target& word, const Comparison& comparison, std::uint64_t value) {
  const Atomic read{Atomic::fetch, static_cast<std::uint32_t>(comparison.width())};
  std::uint64_t seen = 0;
  access.wait_until([&] { return comparison.holds(seen = access.fetch(word, read), value); });
  return seen;
}

}  // namespace headrace::shmem
