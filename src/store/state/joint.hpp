#pragma once

#include <string>
#include <string_view>

#include "store/state/shards.hpp"

// What the processes of a joint save send each other. It is never stored, so all must run the same release.
namespace headrace::store {

struct Ticket {
  static Ticket decode(std::string_view sealed);
  [[nodiscard]] std::string encode() const;

  std::string lease;
  std::uint32_t parts = 0;
  Ref parent;
};

struct PartResult {
  static PartResult decode(std::string_view sealed);
  [[nodiscard]] std::string encode() const;

  std::string lease;
  std::uint32_t part = 0;
  TypedCounts counts;
  std::uint64_t stored_bytes = 0;
  std::vector<SavedShard> shards;
};

}  // namespace headrace::store
