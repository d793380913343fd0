#include "kernels/host/planes.hpp"

#include <algorithm>
#include <memory>

#include "kernels/host/planes_simd.hpp"

namespace headrace::planes {
namespace {

// For the planes of one chunk, and the words of one plane with room on both sides for whole vectors.
struct Scratch {
  alignas(64) std::array<std::uint8_t, kLargest> planes;
  alignas(64) std::array<std::uint16_t, kLargest / 2 + 2 * kLanes> words;
  alignas(64) std::array<std::uint32_t, kSlots + kLanes> table;
};

Scratch& scratch() {
  thread_local const auto kept = std::make_unique<Scratch>();
  return *kept;
}

const std::uint8_t* as_symbols(const std::byte* bytes) { return reinterpret_cast<const std::uint8_t*>(bytes); }

std::uint32_t count_distinct(const std::uint8_t* bitmap) {
  std::uint32_t distinct = 0;
  for (std::size_t i = 0; i < kBitmapSize; i += 8) distinct += std::popcount(load<std::uint64_t>(bitmap + i));
  return distinct;
}

// From a bitmap and the codes that follow it. Gives how many symbols occur.
std::uint32_t share_slots(const std::uint8_t* head, Counts& shares) {
  static constexpr auto kWeights = [] {
    std::array<std::uint16_t, 256> weights{};
    for (std::uint32_t code = 0; code < 256; ++code) weights[code] = weight_of(code);
    return weights;
  }();
  const std::uint8_t* const codes = head + kBitmapSize;
  const std::uint32_t distinct = count_distinct(head);
  std::uint32_t total = 0;
  for (std::uint32_t i = 0; i < distinct; ++i) total += kWeights[codes[i]];
  const Spread spread(distinct, total);
  shares.fill(0);
  for (std::uint32_t word = 0, below = 0, weight = 0, start = 0; word < 4; ++word) {
    for (auto bits = load<std::uint64_t>(head + 8 * word); bits != 0; bits &= bits - 1) {
      weight += kWeights[codes[below++]];
      const std::uint32_t end = spread.start(below, weight);
      shares[64 * word + std::countr_zero(bits)] = (end - start) | start << 16;
      start = end;
    }
  }
  return distinct;
}

// Codes the plane in its own place, and gives what the header is to say.
std::uint32_t encode_plane(std::uint8_t* plane, std::uint32_t symbols, Lookahead& ahead) {
  Counts counts;
  Counts codes;
  simd::weigh(plane, symbols, counts, codes, ahead);
  if (counts[plane[0]] == symbols) return kConstantPlane;
  std::array<std::uint8_t, kBitmapSize + 256> head;
  std::uint8_t* code = &head[kBitmapSize];
  for (std::size_t byte = 0; byte < kBitmapSize; ++byte) {
    unsigned present = 0;
    for (std::size_t bit = 0; bit < 8; ++bit) {
      const unsigned occurs = counts[8 * byte + bit] != 0 ? 1 : 0;
      present |= occurs << bit;
      *code = codes[8 * byte + bit];
      code += occurs;
    }
    head[byte] = present;
  }
  Counts shares;
  const std::uint32_t distinct = share_slots(head.data(), shares);
  if (!worth_coding(simd::cost_with(shares, counts), distinct, symbols)) return kRawPlane;

  States states;
  std::uint16_t* const end = scratch().words.data() + scratch().words.size();
  const std::uint16_t* const words = simd::encode_symbols(plane, symbols, shares, states, end, ahead);
  std::uint8_t* next = std::copy(head.data(), code, plane);
  std::memcpy(next, states.data(), kStatesSize);
  std::memcpy(next + kStatesSize, words, 2 * (end - words));
  return next + kStatesSize + 2 * (end - words) - plane;
}

bool decode_plane(const std::uint8_t* coded, std::uint32_t length, std::uint8_t* plane, std::uint32_t symbols,
                  Lookahead& ahead) {
  if (length < kBitmapSize) return false;
  const std::uint32_t distinct = count_distinct(coded);
  const std::uint32_t head = kBitmapSize + distinct + kStatesSize;
  if (distinct < 2 || length < head) return false;
  Counts shares;
  share_slots(coded, shares);
  Scratch& memory = scratch();
  std::memcpy(memory.words.data(), coded + head, length - head);
  simd::decode_symbols(shares, load<States>(coded + head - kStatesSize), memory.words.data(), (length - head) / 2,
                       memory.table.data(), plane, symbols, ahead);
  return true;
}

}  // namespace

Encoded encode(ByteView chunk, std::uint32_t width, const std::byte* base, std::byte* out, Lookahead next) {
  const auto size = static_cast<std::uint32_t>(chunk.size());
  const std::uint8_t* const bytes = as_symbols(chunk.data());
  const Guess alone = simd::guess_at(bytes, nullptr, size, width);
  const Guess delta = base == nullptr ? alone : simd::guess_at(bytes, as_symbols(base), size, width);
  if (!worth_delta(delta, alone)) base = nullptr;
  const Guess guess = base == nullptr ? alone : delta;
  std::uint8_t* const planes = scratch().planes.data();
  simd::split(bytes, as_symbols(base), size, width, planes);

  const std::uint32_t symbols = size / width;
  std::array<std::uint16_t, kWidest> stated{};
  std::uint32_t total = header_size(width);
  for (std::uint32_t plane = 0; plane < width; ++plane) {
    stated[plane] = guess.promises(plane) ? encode_plane(planes + plane * symbols, symbols, next) : kRawPlane;
    total += plane_size(stated[plane], symbols);
  }
  if (total >= size) {
    std::copy(chunk.begin(), chunk.end(), out);
    return {size, Coding::raw};
  }
  out[0] = static_cast<std::byte>(width);
  std::memcpy(out + 1, stated.data(), 2 * width);
  out += header_size(width);
  for (std::uint32_t plane = 0; plane < width; out += plane_size(stated[plane++], symbols)) {
    std::memcpy(out, planes + plane * symbols, plane_size(stated[plane], symbols));
  }
  return {total, base == nullptr ? Coding::alone : Coding::delta};
}

bool decode(ByteView stored, const std::byte* base, std::span<std::byte> chunk) {
  const std::uint32_t width = stored.empty() ? 0 : std::to_integer<std::uint32_t>(stored[0]);
  if (!is_width(width) || chunk.size() > kLargest || chunk.size() % width != 0 || stored.size() < header_size(width)) {
    return false;
  }
  const auto symbols = static_cast<std::uint32_t>(chunk.size() / width);
  std::array<const std::uint8_t*, kWidest> planes{};
  std::size_t position = header_size(width);
  Lookahead ahead(chunk.size(), chunk.data(), base);
  for (std::uint32_t plane = 0; plane < width; ++plane) {
    const auto stated = load<std::uint16_t>(&stored[1 + 2 * plane]);
    if (plane_size(stated, symbols) > stored.size() - position) return false;
    const std::uint8_t* const bytes = as_symbols(stored.data() + position);
    std::uint8_t* const decoded = scratch().planes.data() + plane * symbols;
    planes[plane] = stated == kRawPlane ? bytes : decoded;
    if (stated == kConstantPlane) std::fill_n(decoded, symbols, bytes[0]);
    if (stated > kConstantPlane && !decode_plane(bytes, stated, decoded, symbols, ahead)) return false;
    position += plane_size(stated, symbols);
  }
  simd::join(planes, as_symbols(base), chunk.size(), width, reinterpret_cast<std::uint8_t*>(chunk.data()));
  return position == stored.size();
}

}  // namespace headrace::planes
