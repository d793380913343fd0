#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/arrays.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {

struct Box {
  Shape offset;
  Shape shape;

  [[nodiscard]] bool lies_within(const Shape& whole) const;
  // Nothing where no element is in both.
  [[nodiscard]] std::optional<Box> overlap(const Box& other) const;
  [[nodiscard]] std::uint64_t volume() const;

  friend auto operator<=>(const Box&, const Box&) = default;
};

// How an array is stored: its content is the row-major bytes of each shard in turn.
struct Sharding {
  DType type = DType::uint8;
  Shape shape;
  std::vector<Box> shards;  // In order, and none empty.

  // What keeps the shards from covering the array exactly once, if anything. They lie within it.
  [[nodiscard]] std::optional<std::string> fault() const;

  friend bool operator==(const Sharding&, const Sharding&) = default;
};

void encode(Encoder& encoder, const Sharding& sharding);
// Checks that each shard lies within the array, but not how they fit together.
Sharding decode_sharding(Decoder& decoder);

}  // namespace headrace::store
