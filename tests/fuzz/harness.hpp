#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/file.hpp"
#include "headrace/error.hpp"

namespace headrace::fuzz {

using Seeds = std::vector<Bytes>;

struct Target {
  std::string_view name;
  // True if the parser took the input. It may also refuse by an Error with one of `refusals`; any other is a finding.
  bool (*parse)(ByteView input);
  // The parser must take each, which shows that the target gets past the checksums.
  Seeds (*seeds)();
  std::vector<Errc> refusals = {};
};

using Targets = std::vector<Target>;

Targets array_targets();
Targets codec_targets();
Targets protection_targets();
Targets request_targets();
Targets store_file_targets();
Targets text_targets();
Targets tree_targets();

// Aborts unless the property holds, so that libFuzzer keeps the input.
void check(bool holds, std::string_view property);

// Reads a target's own parameters from the front of its input. It never fails: past the end there are zeros.
class Choices {
 public:
  explicit Choices(ByteView input) : rest_(input) {}

  template <class T>
  T next() {
    T value{};
    const ByteView bytes = take(sizeof value);
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<std::byte*>(&value));
    return value;
  }
  // As `append_part` wrote it.
  ByteView part() { return take(next<std::uint16_t>()); }
  [[nodiscard]] ByteView rest() const { return rest_; }

 private:
  // Inline, so that GCC 13 sees the bound on what `next` copies.
  ByteView take(std::size_t most) {
    const std::size_t size = std::min(most, rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  ByteView rest_;
};

void append(Bytes& input, ByteView bytes);
void append_part(Bytes& input, ByteView part);
template <class... T>
void append_choices(Bytes& input, const T&... values) {
  (append(input, std::as_bytes(std::span(&values, 1))), ...);
}

Bytes copy_of(std::string_view text);
std::string_view text_of(ByteView bytes);
// The same at every call. Few values are common, so that a codec has something to gain.
Bytes skewed_bytes(std::size_t size);
// An ordinary file in memory, open at its start.
PosixFile file_holding(ByteView bytes);

}  // namespace headrace::fuzz
