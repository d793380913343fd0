#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

// The planes codec, for chunks of numbers: byte i of every number forms plane i, and each plane is kept raw, as a
// constant, or coded by rANS in 32 lanes. docs/format.md defines the bytes. These are the rules that all versions
// share; they use only integers, so that all make the same choices.
namespace headrace::planes {

inline constexpr std::uint32_t kLargest = 64 << 10;
inline constexpr std::uint32_t kWidest = 8;

// What a chunk's header says of a plane. Any other value is the length of a coded one.
inline constexpr std::uint32_t kRawPlane = 0;
inline constexpr std::uint32_t kConstantPlane = 1;

inline constexpr std::uint32_t kLanes = 32;
inline constexpr std::uint32_t kSlotBits = 12;
inline constexpr std::uint32_t kSlots = 1 << kSlotBits;
// A state stays below 2^31, where signed vector instructions can take it.
inline constexpr std::uint32_t kLowestState = 1 << 15;
// A state gives up a word before it takes a symbol if, shifted by this, it reaches the symbol's slots.
inline constexpr std::uint32_t kFullShift = 31 - kSlotBits;
inline constexpr std::uint32_t kBitmapSize = 32;
inline constexpr std::uint32_t kStatesSize = 4 * kLanes;

enum class Coding : std::uint32_t {
  raw,    // The bytes as they are, since nothing is smaller.
  alone,  // Planes.
  delta,  // Planes of the XOR with the base.
};

struct Encoded {
  std::uint32_t size;
  Coding coding;

  friend bool operator==(const Encoded&, const Encoded&) = default;
};

constexpr bool is_width(std::uint32_t width) { return width == 1 || width == 2 || width == 4 || width == 8; }
constexpr std::uint32_t header_size(std::uint32_t width) { return 1 + 2 * width; }
constexpr std::uint32_t plane_size(std::uint32_t stated, std::uint32_t symbols) {
  return stated == kRawPlane ? symbols : stated;
}

// Weights are small floats, exact up to 64.
constexpr std::uint32_t weight_of(std::uint32_t code) { return code < 64 ? code : (32 + code % 32) << (code / 32 - 1); }

// Each symbol that occurs has one slot, and the others are shared out by weight. So any weights give a valid table.
class Spread {
 public:
  constexpr Spread(std::uint32_t distinct, std::uint32_t total_weight)
      : distinct_(distinct), scale_(((kSlots - distinct) << 18) / (total_weight == 0 ? 1 : total_weight)) {}

  // The first slot of a symbol, from the number and the weight of the symbols that occur below it.
  [[nodiscard]] constexpr std::uint32_t start(std::uint32_t below, std::uint32_t weight_below) const {
    return below == distinct_ ? kSlots : below + (weight_below * scale_ >> 18);
  }

 private:
  std::uint32_t distinct_;
  std::uint32_t scale_;
};

// The rest is the encoder's choice, which no decoder relies on.

// In 256ths of a bit, and within 4 of them.
constexpr std::uint32_t log2_of(std::uint32_t value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(value)));
  const std::uint32_t fraction = bits >> 15 & 255;
  return (bits >> 15) - (127 << 8) + (fraction * (256 - fraction) * 89 >> 16);
}
// Of `count` symbols that each have a chance of part / whole, in those units.
constexpr std::uint32_t cost_of(std::uint32_t count, std::uint32_t part, std::uint32_t whole) {
  return count * (log2_of(whole) - log2_of(part));
}
constexpr std::uint32_t coded_size(std::uint32_t cost, std::uint32_t distinct) {
  return kBitmapSize + distinct + kStatesSize + cost / 2048 + 2;
}

// For a symbol that makes up `count` of a plane's `symbols`.
constexpr std::uint32_t weight_code(std::uint32_t count, std::uint32_t symbols) {
  const std::uint32_t slots = (count * ((kSlots << 16) / symbols) + (1 << 15)) >> 16;
  const std::uint32_t weight = slots == 0 ? 0 : slots - 1;
  // A float has the same form, with more bits.
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(weight)));
  const std::uint32_t code = ((bits + (1 << 17)) >> 18) - ((127 + 4) << 5);
  return weight < 64 ? weight : code < 255 ? code : 255;
}

// A symbol costs at most log2(9/8) bits more than its slots say, so with this margin of 0.2 a plane that is coded
// always fits where the raw one would.
constexpr bool worth_coding(std::uint32_t cost, std::uint32_t distinct, std::uint32_t symbols) {
  return coded_size(cost, distinct) + symbols / 40 < symbols;
}

// Whether to take the delta, and which planes are noise, is judged by a sample: one line in so many. That number is
// odd, so that the sample cuts across rows.
inline constexpr std::uint32_t kSampleLine = 64;
constexpr std::uint32_t sample_step(std::uint32_t size) { return size < kLargest / 4 ? 1 : 7; }

// What the sample says of a chunk.
struct Guess {
  // Takes in a plane of `symbols`, of which `sampled` would cost this much.
  constexpr void add(std::uint32_t plane, std::uint32_t cost, std::uint32_t distinct, std::uint32_t sampled,
                     std::uint32_t symbols) {
    const std::uint32_t whole_cost = cost / sampled * symbols;
    const bool promises = distinct == 1 || worth_coding(whole_cost, distinct, symbols);
    size += 2 + (distinct == 1 ? 1 : promises ? coded_size(whole_cost, distinct) : symbols);
    promising |= promises ? 1 << plane : 0;
  }

  // The others stay raw without being counted.
  [[nodiscard]] constexpr bool promises(std::uint32_t plane) const { return (promising >> plane & 1) != 0; }

  std::uint32_t size = 1;
  std::uint32_t promising = 0;
};

// A delta keeps its base alive, so it must be a quarter smaller.
constexpr bool worth_delta(Guess delta, Guess alone) { return 4 * delta.size <= 3 * alone.size; }

}  // namespace headrace::planes
