#pragma once

#include <bit>
#include <optional>
#include <vector>

#include "headrace/hashing.hpp"
#include "kernels/blake3_core.hpp"

namespace headrace::blake3 {

inline Mode mode_for(const std::optional<Blake3Key>& key) {
  return key ? Mode{std::bit_cast<Words>(*key), kKeyed} : Mode{};
}

// Joins the values of a message's subtrees, given in order.
class Joiner {
 public:
  explicit Joiner(const Mode& mode) : mode_(mode) {}

  // The digest, when `last` ends the message.
  std::optional<Digest> add(Words value, bool last) {
    // Each trailing zero bit of the count completes one more level; the end of the message completes them all.
    for (std::uint64_t count = ++count_; last ? !open_.empty() : count % 2 == 0; count /= 2) {
      value = parent(open_.back(), value, mode_, last && open_.size() == 1);
      open_.pop_back();
    }
    if (!last) {
      open_.push_back(value);
      return std::nullopt;
    }
    count_ = 0;
    return std::bit_cast<Digest>(value);
  }

 private:
  Mode mode_;
  std::vector<Words> open_;
  std::uint64_t count_ = 0;
};

}  // namespace headrace::blake3
