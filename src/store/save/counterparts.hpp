#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/tree/entry.hpp"

namespace headrace::store {

// Smaller files gain too little from being taken apart.
inline constexpr std::uint64_t kSmallestTypedFile = 16 << 10;

// Guesses which file of the parent snapshot a new one follows. A wrong guess only costs deltas.
class Counterparts {
 public:
  // What is damaged is left out.
  Counterparts(const GetChunk& get, const Ref& parent);

  // The file at the same path; or the newest at a path that differs only in the fewest numbers; or the nearest in size,
  // with the same extension if there is one. Empty where none is alike.
  [[nodiscard]] Ref find(const std::string& path, std::uint64_t size) const;

 private:
  struct File {
    Ref content;
    Timestamp modified;
  };
  // A path with its numbers left out, and those numbers from the last to the first.
  using Pattern = std::pair<std::string, std::vector<std::string>>;

  static Pattern pattern_of(const std::string& path);

  std::map<Pattern, File> by_pattern_;
  std::map<std::string, std::map<std::uint64_t, File>> by_extension_;  // Then by size; all are also under "".
};

}  // namespace headrace::store
