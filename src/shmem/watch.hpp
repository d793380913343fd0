#pragma once

#include <cstddef>
#include <vector>

#include "shmem/access.hpp"

namespace headrace::shmem {

// A comparison of integers of 2, 4 or 8 bytes, by a SHMEM_CMP_ constant.
class Comparison {
 public:
  // Throws Errc::invalid_argument for any other constant.
  Comparison(int operation, std::uint64_t width, bool is_signed);

  [[nodiscard]] std::uint64_t width() const { return width_; }
  [[nodiscard]] bool holds(std::uint64_t word, std::uint64_t value) const;

 private:
  int operation_;
  std::uint64_t width_;
  std::uint64_t sign_;  // Flipping this bit makes signed numbers compare as unsigned ones.
};

// The words of this PE that a wait or a test is about.
struct WatchSet {
  const void* words;
  std::size_t count;
  const int* excluded;  // May be null.
  Comparison comparison;
  const void* values;
  bool value_each;  // Or one value for all.
};

enum class Patience { test, wait };

// The results are those of the specification's routines.
bool watch_all(Access& access, const WatchSet& set, Patience patience);
std::size_t watch_any(Access& access, const WatchSet& set, Patience patience);
std::size_t watch_some(Access& access, const WatchSet& set, Patience patience, std::size_t* indices);

// The value of a word of this PE that met the comparison.
std::uint64_t wait_for_word(Access& access, const Target& word, const Comparison& comparison, std::uint64_t value);

}  // namespace headrace::shmem
