// Counting bytes, and turning numbers into planes and back. The compiler vectorises these for each instruction set.

#include "kernels/host/planes_simd.hpp"

#include <algorithm>

#include "base/bytes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/host/planes_simd.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::planes::simd::HWY_NAMESPACE {
namespace {

// Small enough to stay in the first cache between two passes.
constexpr std::uint32_t kTile = 2048;

HWY_INLINE void xor_bytes(const std::uint8_t* HWY_RESTRICT a, const std::uint8_t* HWY_RESTRICT b, std::uint32_t size,
                          std::uint8_t* HWY_RESTRICT out) {
  for (std::size_t i = 0; i < size; ++i) out[i] = a[i] ^ b[i];
}

// Eight tables whatever the width, so that a run of one byte does not wait on one counter.
template <bool kBased>
void count_lines(const std::uint8_t* chunk, const std::uint8_t* base, std::uint32_t size, std::uint32_t width,
                 std::uint32_t step, std::array<Counts, kWidest>& counts, Lookahead& ahead) {
  counts = {};
  std::size_t line = 0;
  for (; line + kSampleLine <= size; line += step * kSampleLine) {
    ahead.step();
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kSampleLine; i += 4) {
      auto word = load<std::uint32_t>(chunk + line + i);
      if constexpr (kBased) word ^= load<std::uint32_t>(base + line + i);
#pragma GCC unroll 4
      for (std::size_t byte = 0; byte < 4; ++byte) ++counts[i % kWidest + byte][word >> 8 * byte & 255];
    }
  }
  for (std::size_t i = line; i < size; ++i) ++counts[i % kWidest][kBased ? chunk[i] ^ base[i] : chunk[i]];
  for (std::size_t table = width; table < kWidest; ++table) {
    for (std::size_t symbol = 0; symbol < 256; ++symbol) counts[table % width][symbol] += counts[table][symbol];
  }
}

template <std::uint32_t kWidth>
void split_tile(const std::uint8_t* HWY_RESTRICT numbers, std::size_t count, std::uint8_t* HWY_RESTRICT planes,
                std::size_t pitch) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t plane = 0; plane < kWidth; ++plane) planes[plane * pitch + i] = numbers[i * kWidth + plane];
  }
}

// In two steps, since the compiler gives up on eight at once.
void split_widest(const std::uint8_t* HWY_RESTRICT numbers, std::size_t count, std::uint8_t* HWY_RESTRICT planes,
                  std::size_t pitch) {
  HWY_ALIGN std::array<std::array<std::uint32_t, kTile / 8>, 2> halves;
  for (std::size_t i = 0; i < count; ++i) {
    halves[0][i] = load<std::uint32_t>(numbers + 8 * i);
    halves[1][i] = load<std::uint32_t>(numbers + 8 * i + 4);
  }
  for (std::size_t half = 0; half < 2; ++half) {
    split_tile<4>(reinterpret_cast<const std::uint8_t*>(halves[half].data()), count, planes + 4 * half * pitch, pitch);
  }
}

template <std::uint32_t kWidth>
void join_tile(const std::array<const std::uint8_t*, kWidest> planes, std::size_t first, std::size_t count,
               std::uint8_t* HWY_RESTRICT numbers) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t plane = 0; plane < kWidth; ++plane) numbers[i * kWidth + plane] = planes[plane][first + i];
  }
}

}  // namespace

void weigh_plane(const std::uint8_t* plane, std::uint32_t symbols, Counts& counts, Counts& codes, Lookahead& ahead) {
  std::array<Counts, kWidest> tables;
  count_lines<false>(plane, nullptr, symbols, 1, 1, tables, ahead);
  counts = tables[0];
  for (std::size_t symbol = 0; symbol < 256; ++symbol) codes[symbol] = weight_code(tables[0][symbol], symbols);
}

std::uint32_t price(const Counts& shares, const Counts& counts) {
  std::uint32_t cost = 0;
  for (std::size_t symbol = 0; symbol < 256; ++symbol) cost += cost_of(counts[symbol], shares[symbol] & 0xffff, kSlots);
  return cost;
}

Guess estimate(const std::uint8_t* chunk, const std::uint8_t* base, std::uint32_t size, std::uint32_t width) {
  std::array<Counts, kWidest> counts;
  Lookahead none;
  (base != nullptr ? count_lines<true> : count_lines<false>)(chunk, base, size, width, sample_step(size), counts, none);
  std::uint32_t sampled = 0;
  for (const std::uint32_t count : counts[0]) sampled += count;
  Guess guess;
  for (std::uint32_t plane = 0; plane < width; ++plane) {
    std::uint32_t cost = 0;
    std::uint32_t distinct = 0;
    for (const std::uint32_t count : counts[plane]) {
      cost += cost_of(count, count, sampled);
      distinct += count != 0 ? 1 : 0;
    }
    guess.add(plane, cost, distinct, sampled, size / width);
  }
  return guess;
}

void split_chunk(const std::uint8_t* chunk, const std::uint8_t* base, std::uint32_t size, std::uint32_t width,
                 std::uint8_t* planes) {
  const auto split = std::array{split_tile<1>, split_tile<2>, split_tile<4>, split_widest}[std::countr_zero(width)];
  HWY_ALIGN std::array<std::uint8_t, kTile> delta;
  for (std::uint32_t at = 0; at < size; at += kTile) {
    const std::uint32_t length = std::min(kTile, size - at);
    if (base != nullptr) xor_bytes(chunk + at, base + at, length, delta.data());
    split(base != nullptr ? delta.data() : chunk + at, length / width, planes + at / width, size / width);
  }
}

void join_chunk(const std::array<const std::uint8_t*, kWidest>& planes, const std::uint8_t* base, std::uint32_t size,
                std::uint32_t width, std::uint8_t* chunk) {
  const auto join = std::array{join_tile<1>, join_tile<2>, join_tile<4>, join_tile<8>}[std::countr_zero(width)];
  HWY_ALIGN std::array<std::uint8_t, kTile> delta;
  for (std::size_t at = 0; at < size; at += kTile) {
    const std::size_t length = std::min<std::size_t>(kTile, size - at);
    join(planes, at / width, length / width, base != nullptr ? delta.data() : chunk + at);
    if (base == nullptr) continue;
    for (std::size_t i = 0; i < length; ++i) chunk[at + i] = base[at + i] ^ delta[i];
  }
}

}  // namespace headrace::planes::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::planes::simd {

HWY_EXPORT(weigh_plane);
HWY_EXPORT(price);
HWY_EXPORT(estimate);
HWY_EXPORT(split_chunk);
HWY_EXPORT(join_chunk);

void weigh(const std::uint8_t* plane, std::uint32_t symbols, Counts& counts, Counts& codes, Lookahead& ahead) {
  HWY_DYNAMIC_DISPATCH(weigh_plane)(plane, symbols, counts, codes, ahead);
}

std::uint32_t cost_with(const Counts& shares, const Counts& counts) {
  return HWY_DYNAMIC_DISPATCH(price)(shares, counts);
}

Guess guess_at(const std::uint8_t* chunk, const std::uint8_t* base, std::uint32_t size, std::uint32_t width) {
  return HWY_DYNAMIC_DISPATCH(estimate)(chunk, base, size, width);
}

void split(const std::uint8_t* chunk, const std::uint8_t* base, std::uint32_t size, std::uint32_t width,
           std::uint8_t* planes) {
  HWY_DYNAMIC_DISPATCH(split_chunk)(chunk, base, size, width, planes);
}

void join(const std::array<const std::uint8_t*, kWidest>& planes, const std::uint8_t* base, std::uint32_t size,
          std::uint32_t width, std::uint8_t* chunk) {
  HWY_DYNAMIC_DISPATCH(join_chunk)(planes, base, size, width, chunk);
}

}  // namespace headrace::planes::simd
#endif
