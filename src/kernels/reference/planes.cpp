#include "kernels/reference/planes.hpp"

#include <algorithm>
#include <numeric>

namespace headrace::reference {
namespace {

using namespace planes;
using Plane = std::vector<std::uint8_t>;
using Counts = std::array<std::uint32_t, 256>;
// The weight's code, for each symbol that occurs.
using Weights = std::array<std::optional<std::uint8_t>, 256>;

std::vector<Plane> split(ByteView chunk, ByteView base, std::uint32_t width, std::uint32_t step) {
  std::vector<Plane> planes(width);
  for (std::size_t i = 0; i < chunk.size(); ++i) {
    if (i / kSampleLine % step != 0) continue;
    planes[i % width].push_back(static_cast<std::uint8_t>(base.empty() ? chunk[i] : chunk[i] ^ base[i]));
  }
  return planes;
}

Counts count(const Plane& plane) {
  Counts counts{};
  for (const std::uint8_t symbol : plane) ++counts[symbol];
  return counts;
}

std::uint32_t distinct_in(const Counts& counts) { return 256 - std::count(counts.begin(), counts.end(), 0); }

Guess guess_at(ByteView chunk, ByteView base, std::uint32_t width) {
  Guess guess;
  std::uint32_t index = 0;
  for (const Plane& sample : split(chunk, base, width, sample_step(chunk.size()))) {
    const Counts counts = count(sample);
    std::uint32_t cost = 0;
    for (const std::uint32_t each : counts) cost += cost_of(each, each, sample.size());
    guess.add(index++, cost, distinct_in(counts), sample.size(), chunk.size() / width);
  }
  return guess;
}

std::array<std::uint32_t, 257> first_slots(const Weights& weights) {
  std::array<std::uint32_t, 257> below{};
  std::array<std::uint32_t, 257> weight_below{};
  for (std::size_t symbol = 0; symbol < 256; ++symbol) {
    below[symbol + 1] = below[symbol] + (weights[symbol] ? 1 : 0);
    weight_below[symbol + 1] = weight_below[symbol] + weight_of(weights[symbol].value_or(0));
  }
  const Spread spread(below[256], weight_below[256]);
  std::array<std::uint32_t, 257> starts{};
  for (std::size_t symbol = 0; symbol <= 256; ++symbol)
    starts[symbol] = spread.start(below[symbol], weight_below[symbol]);
  return starts;
}

void append(Plane& to, std::uint32_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) to.push_back(static_cast<std::uint8_t>(value >> 8 * i));
}

// Nothing where the plane stays raw.
std::optional<Plane> encode_plane(const Plane& plane) {
  const Counts counts = count(plane);
  if (distinct_in(counts) == 1) return Plane{plane[0]};
  Weights weights;
  for (std::size_t symbol = 0; symbol < 256; ++symbol) {
    if (counts[symbol] != 0) weights[symbol] = weight_code(counts[symbol], plane.size());
  }
  const auto starts = first_slots(weights);
  std::uint32_t cost = 0;
  for (std::size_t symbol = 0; symbol < 256; ++symbol) {
    cost += cost_of(counts[symbol], starts[symbol + 1] - starts[symbol], kSlots);
  }
  if (!worth_coding(cost, distinct_in(counts), plane.size())) return std::nullopt;

  std::vector<std::uint32_t> states(kLanes, kLowestState);
  std::vector<std::uint16_t> words;
  for (std::size_t i = plane.size(); i-- > 0;) {
    std::uint32_t& state = states[i % kLanes];
    const std::uint32_t slots = starts[plane[i] + 1] - starts[plane[i]];
    if (state >> kFullShift >= slots) {
      words.push_back(static_cast<std::uint16_t>(state));
      state >>= 16;
    }
    state = state / slots * kSlots + state % slots + starts[plane[i]];
  }

  Plane coded(kBitmapSize);
  for (std::size_t symbol = 0; symbol < 256; ++symbol) {
    if (!weights[symbol]) continue;
    coded[symbol / 8] |= 1 << symbol % 8;
    coded.push_back(*weights[symbol]);
  }
  for (const std::uint32_t state : states) append(coded, state, 4);
  std::for_each(words.rbegin(), words.rend(), [&](std::uint16_t word) { append(coded, word, 2); });
  return coded;
}

// Gives zeros past the end, and remembers that.
struct Reader {
  std::uint32_t take(std::size_t size) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < size; ++i, ++position) {
      if (position < bytes.size()) value |= std::to_integer<std::uint32_t>(bytes[position]) << 8 * i;
    }
    return value;
  }

  ByteView bytes;
  std::size_t position = 0;
};

std::optional<Plane> decode_plane(Reader& reader, std::size_t symbols) {
  Plane bitmap;
  while (bitmap.size() < kBitmapSize) bitmap.push_back(reader.take(1));
  Weights weights;
  for (std::size_t symbol = 0; symbol < 256; ++symbol) {
    if ((bitmap[symbol / 8] >> symbol % 8 & 1) != 0) weights[symbol] = reader.take(1);
  }
  if (std::count(weights.begin(), weights.end(), std::nullopt) > 254) return std::nullopt;
  const auto starts = first_slots(weights);
  std::vector<std::uint32_t> states;
  while (states.size() < kLanes) states.push_back(reader.take(4));

  Plane plane;
  for (std::size_t i = 0; i < symbols; ++i) {
    std::uint32_t& state = states[i % kLanes];
    const std::uint32_t slot = state % kSlots;
    const std::size_t symbol = std::upper_bound(starts.begin(), starts.end(), slot) - starts.begin() - 1;
    plane.push_back(symbol);
    state = state / kSlots * (starts[symbol + 1] - starts[symbol]) + slot - starts[symbol];
    if (state < kLowestState) state = state << 16 | reader.take(2);
  }
  if (states != std::vector(kLanes, kLowestState)) return std::nullopt;
  return plane;
}

}  // namespace

CodedChunk encode_planes(ByteView chunk, std::uint32_t width, ByteView base) {
  if (!worth_delta(guess_at(chunk, base, width), guess_at(chunk, {}, width))) base = {};
  const Guess guess = guess_at(chunk, base, width);
  std::uint32_t index = 0;
  Plane header = {static_cast<std::uint8_t>(width)};
  Plane body;
  for (const Plane& plane : split(chunk, base, width, 1)) {
    const std::optional<Plane> coded = guess.promises(index++) ? encode_plane(plane) : std::nullopt;
    append(header, coded ? coded->size() : kRawPlane, 2);
    const Plane& kept = coded ? *coded : plane;
    body.insert(body.end(), kept.begin(), kept.end());
  }
  header.insert(header.end(), body.begin(), body.end());
  if (header.size() >= chunk.size()) return {Coding::raw, {chunk.begin(), chunk.end()}};
  const ByteView bytes = std::as_bytes(std::span(header));
  return {base.empty() ? Coding::alone : Coding::delta, {bytes.begin(), bytes.end()}};
}

std::optional<Bytes> decode_planes(ByteView stored, std::size_t size, ByteView base) {
  Reader header{stored};
  const std::uint32_t width = header.take(1);
  if (!is_width(width) || size % width != 0) return std::nullopt;
  Reader body{stored, header_size(width)};
  Bytes chunk = base.empty() ? Bytes(size) : Bytes(base.begin(), base.end());
  for (std::size_t index = 0, symbols = size / width; index < width; ++index) {
    const std::uint32_t stated = header.take(2);
    const std::size_t end = body.position + plane_size(stated, symbols);
    std::optional<Plane> plane = Plane();
    if (stated == kRawPlane) {
      while (plane->size() < symbols) plane->push_back(body.take(1));
    } else {
      plane = stated == kConstantPlane ? Plane(symbols, body.take(1)) : decode_plane(body, symbols);
    }
    if (!plane || body.position != end) return std::nullopt;
    for (std::size_t i = 0; i < symbols; ++i) chunk[i * width + index] ^= std::byte{(*plane)[i]};
  }
  if (body.position != stored.size()) return std::nullopt;
  return chunk;
}

}  // namespace headrace::reference
