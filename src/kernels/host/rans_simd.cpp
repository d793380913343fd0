// rANS with the format's 32 lanes in a few vectors, which hide each other's latency.

#include <algorithm>
#include <cfenv>

#include "kernels/host/planes_simd.hpp"
#include "kernels/host/rans_avx512.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/host/rans_simd.cpp"
#include <hwy/foreach_target.h>  // Before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::planes::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<std::int32_t, 8>;
using Vector = hn::Vec<Tag>;
constexpr std::size_t kWide = hn::MaxLanes(Tag());
constexpr std::size_t kVectors = kLanes / kWide;
constexpr hn::RebindToUnsigned<Tag> kUnsigned;
constexpr hn::Rebind<std::uint16_t, Tag> kWords;
constexpr hn::Rebind<std::uint8_t, Tag> kSymbols;

// For each set of lanes that move a word: how to pack those lanes at the top, and how to deal words out to them.
struct Shuffles {
  constexpr Shuffles() {
    for (std::size_t set = 0; set < pack.size(); ++set) {
      std::size_t taken = 0;
      for (std::size_t lane = 0; lane < kWide; ++lane) {
        if ((set >> lane & 1) == 0) continue;
        pack[set][kWide - std::popcount(set) + taken] = static_cast<std::int32_t>(lane);
        deal[set][lane] = static_cast<std::int32_t>(taken++);
      }
    }
  }

  alignas(32) std::array<std::array<std::int32_t, kWide>, 1 << kWide> pack{};
  alignas(32) std::array<std::array<std::int32_t, kWide>, 1 << kWide> deal{};
};
constexpr Shuffles kShuffles;

HWY_INLINE unsigned set_of(hn::Mask<Tag> mask) {
  std::array<std::uint8_t, 8> bits{};
  hn::StoreMaskBits(Tag(), mask, bits.data());
  return bits[0];
}

HWY_INLINE Vector shuffle(Vector vector, const std::array<std::int32_t, kWide>& order) {
  return hn::TableLookupLanes(vector, hn::SetTableIndices(Tag(), order.data()));
}

// Loads and blends, which are twice as fast as a gather instruction.
template <class Index>
HWY_INLINE Vector look_up(const std::uint32_t* table, const Index* indices) {
  const auto entry = [&](std::size_t lane)
                         HWY_ATTR { return hn::BitCast(Tag(), hn::Set(kUnsigned, table[indices[lane]])); };
#if HWY_TARGET == HWY_SCALAR
  return entry(0);
#else
  const hn::Repartition<std::uint64_t, Tag> pairs;
  const auto two = [&](std::size_t lane)
                       HWY_ATTR { return hn::BitCast(pairs, hn::OddEven(entry(lane + 1), entry(lane))); };
  const auto four = [&](std::size_t lane)
                        HWY_ATTR { return hn::BitCast(Tag(), hn::OddEven(two(lane + 2), two(lane))); };
  return kWide == 4 ? four(0) : hn::ConcatUpperLower(Tag(), four(kWide - 4), four(0));
#endif
}

template <int kBits>
HWY_INLINE Vector shift_right(Vector vector) {
  return hn::BitCast(Tag(), hn::ShiftRight<kBits>(hn::BitCast(kUnsigned, vector)));
}

// For floats from 0 to 2^22, in the default rounding mode. Highway's conversions spend most of their time on others.
template <class Floats>
HWY_INLINE Vector nearest(Floats floats) {
  const hn::RebindToFloat<Tag> tag;
  return hn::Sub(hn::BitCast(Tag(), hn::Add(floats, hn::Set(tag, 0x1p23F))), hn::Set(Tag(), 0x4b000000));
}

// Wraps around, as damaged input may make it.
HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
  return hn::BitCast(Tag(),
                     hn::Add(hn::Mul(hn::BitCast(kUnsigned, a), hn::BitCast(kUnsigned, b)), hn::BitCast(kUnsigned, c)));
}

}  // namespace

std::uint16_t* encode_rows(const std::uint8_t* plane, std::uint32_t symbols, const Counts& shares, States& states,
                           std::uint16_t* words, Lookahead& ahead) {
  states.fill(kLowestState);
  for (; symbols % kLanes != 0; --symbols) {
    std::uint32_t& state = states[(symbols - 1) % kLanes];
    const std::uint32_t share = shares[plane[symbols - 1]];
    // From the lowest state no word can be due yet.
    state = (state / (share & 0xffff) << kSlotBits) + state % (share & 0xffff) + (share >> 16);
  }

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return avx512::encode_rows(plane, symbols, shares, states, words, ahead);
#else
  const Tag tag;
  const hn::RebindToFloat<Tag> floats;
  Vector lanes[kVectors];  // NOLINT(modernize-avoid-c-arrays): vector types lose their alignment in a template.
  for (std::size_t v = 0; v < kVectors; ++v) lanes[v] = hn::BitCast(tag, hn::LoadU(kUnsigned, &states[v * kWide]));
  for (const std::uint8_t* row = plane + symbols; row != plane;) {
    row -= kLanes;
    ahead.step();
    // Each step for all the vectors in turn, so that their waits overlap.
    Vector entries[kVectors];  // NOLINT(modernize-avoid-c-arrays): as above.
    Vector before[kVectors];   // NOLINT(modernize-avoid-c-arrays): as above.
    std::array<unsigned, kVectors> sets;
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) entries[v] = look_up(shares.data(), row + v * kWide);
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Vector slots = hn::And(entries[v], hn::Set(tag, 0xffff));
      const auto room = hn::Gt(slots, shift_right<kFullShift>(lanes[v]));
      sets[v] = set_of(room) ^ ((1 << kWide) - 1);
      before[v] = lanes[v];
      const Vector state = hn::IfThenElse(room, lanes[v], shift_right<16>(lanes[v]));

      // The quotient is below 2^19, so the float is within a fifth of it, and the nearest integer is right or over by
      // one.
      const auto reciprocal = hn::Div(hn::Set(floats, 1), hn::ConvertTo(floats, slots));
      const Vector quotient = nearest(hn::Mul(hn::ConvertTo(floats, state), reciprocal));
      const Vector rest = multiply_add(quotient, hn::Neg(slots), state);
      const Vector excess = hn::And(hn::BroadcastSignBit(rest), hn::Sub(hn::Set(tag, kSlots), slots));
      lanes[v] =
          hn::Sub(hn::Add(hn::Add(hn::ShiftLeft<kSlotBits>(quotient), shift_right<16>(entries[v])), rest), excess);
    }
#pragma GCC unroll 8
    for (std::size_t back = 1; back <= kVectors; ++back) {
      const std::size_t v = kVectors - back;
      hn::StoreU(hn::TruncateTo(kWords, hn::BitCast(kUnsigned, shuffle(before[v], kShuffles.pack[sets[v]]))), kWords,
                 words - kWide);
      words -= hwy::PopCount(sets[v]);
    }
  }
  for (std::size_t v = 0; v < kVectors; ++v)
    hn::StoreU(hn::BitCast(kUnsigned, lanes[v]), kUnsigned, &states[v * kWide]);
  return words;
#endif
}

void decode_rows(const Counts& shares, const States& states, const std::uint16_t* words, std::uint32_t word_count,
                 std::uint32_t* table, std::uint8_t* plane, std::uint32_t symbols, Lookahead& ahead) {
  // For each slot: its symbol in 8 bits, then its place among that symbol's slots and their number in 12 each.
  const auto places = hn::ShiftLeft<8>(hn::Iota(kUnsigned, 0));
  for (std::uint32_t symbol = 0; symbol < 256; ++symbol) {
    const std::uint32_t slots = shares[symbol] & 0xffff;
    for (std::uint32_t place = 0; place < slots; place += kWide) {
      hn::StoreU(hn::Add(places, hn::Set(kUnsigned, symbol | place << 8 | slots << 20)), kUnsigned,
                 table + (shares[symbol] >> 16) + place);
    }
  }

  const Tag tag;
  const Vector slot_bits = hn::Set(tag, kSlots - 1);
  const std::uint16_t* const end = words + word_count;
  Vector lanes[kVectors];  // NOLINT(modernize-avoid-c-arrays): as above.
  for (std::size_t v = 0; v < kVectors; ++v) lanes[v] = hn::BitCast(tag, hn::LoadU(kUnsigned, &states[v * kWide]));
  for (; symbols >= kLanes; symbols -= kLanes, plane += kLanes, words = std::min(words, end)) {
    ahead.step();
    // Each step for all the vectors in turn, so that their waits overlap.
    HWY_ALIGN States slots;
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v)
      hn::Store(hn::BitCast(kUnsigned, hn::And(lanes[v], slot_bits)), kUnsigned, &slots[v * kWide]);
    // Keeps the compiler from taking the vectors apart in registers instead.
    asm("" : "+m"(slots));
    Vector entries[kVectors];  // NOLINT(modernize-avoid-c-arrays): as above.
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) entries[v] = look_up(table, &slots[v * kWide]);
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) {
      const Vector entry = entries[v];
      hn::StoreU(hn::TruncateTo(kSymbols, hn::BitCast(kUnsigned, entry)), kSymbols, plane + v * kWide);
      const Vector state = multiply_add(shift_right<kSlotBits>(lanes[v]), shift_right<20>(entry),
                                        hn::And(shift_right<8>(entry), slot_bits));
      const auto low = hn::Lt(state, hn::Set(tag, kLowestState));
      const unsigned set = set_of(low);
      const Vector dealt = shuffle(hn::PromoteTo(tag, hn::LoadU(kWords, words)), kShuffles.deal[set]);
      words += hwy::PopCount(set);
      lanes[v] = hn::IfThenElse(low, hn::Or(hn::ShiftLeft<16>(state), dealt), state);
    }
  }
  States last;
  for (std::size_t v = 0; v < kVectors; ++v) hn::StoreU(hn::BitCast(kUnsigned, lanes[v]), kUnsigned, &last[v * kWide]);
  for (std::uint32_t i = 0; i < symbols; ++i) plane[i] = static_cast<std::uint8_t>(table[last[i] % kSlots]);
}

}  // namespace headrace::planes::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::planes::simd {

HWY_EXPORT(encode_rows);
HWY_EXPORT(decode_rows);

std::uint16_t* encode_symbols(const std::uint8_t* plane, std::uint32_t symbols, const Counts& shares, States& states,
                              std::uint16_t* end, Lookahead& ahead) {
  // Threads inherit the program's rounding mode.
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);
  std::uint16_t* const words = HWY_DYNAMIC_DISPATCH(encode_rows)(plane, symbols, shares, states, end, ahead);
  std::fesetround(rounding);
  return words;
}

void decode_symbols(const Counts& shares, const States& states, const std::uint16_t* words, std::uint32_t word_count,
                    std::uint32_t* table, std::uint8_t* plane, std::uint32_t symbols, Lookahead& ahead) {
  HWY_DYNAMIC_DISPATCH(decode_rows)(shares, states, words, word_count, table, plane, symbols, ahead);
}

}  // namespace headrace::planes::simd
#endif
