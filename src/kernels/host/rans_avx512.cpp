#include "kernels/host/rans_avx512.hpp"

#if defined(__x86_64__) || defined(__i386__)

// GCC 12 warns falsely inside the intrinsics (its bug 105593).
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#define HEADRACE_AVX512 __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw,bmi2,popcnt")))

// NOLINTBEGIN(modernize-avoid-c-arrays, portability-simd-intrinsics): vector types lose their alignment in a template.
namespace headrace::planes::simd::avx512 {
namespace {

// One half of every share.
class Table {
 public:
  HEADRACE_AVX512 Table(const Counts& shares, unsigned shift) {
    std::array<std::uint16_t, 256> halves;
    for (std::size_t symbol = 0; symbol < 256; ++symbol) halves[symbol] = shares[symbol] >> shift;
    for (std::size_t i = 0; i < 8; ++i) parts_[i] = _mm512_loadu_si512(&halves[32 * i]);
  }

  // For 32 symbols of 16 bits.
  [[nodiscard]] HEADRACE_AVX512 __m512i look_up(__m512i symbols) const {
    const __mmask32 bit_6 = _mm512_test_epi16_mask(symbols, _mm512_set1_epi16(64));
    const __mmask32 bit_7 = _mm512_test_epi16_mask(symbols, _mm512_set1_epi16(128));
    __m512i found[4];
    for (std::size_t i = 0; i < 4; ++i) found[i] = _mm512_permutex2var_epi16(parts_[2 * i], symbols, parts_[2 * i + 1]);
    return _mm512_mask_blend_epi16(bit_7, _mm512_mask_blend_epi16(bit_6, found[0], found[1]),
                                   _mm512_mask_blend_epi16(bit_6, found[2], found[3]));
  }

 private:
  __m512i parts_[8];
};

HEADRACE_AVX512 inline __m512i widen(const std::uint8_t* symbols) {
  return _mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(symbols)));
}

HEADRACE_AVX512 inline void split(__m512i pairs, __m512i (&halves)[2]) {
  halves[0] = _mm512_and_si512(pairs, _mm512_set1_epi32(0xffff));
  halves[1] = _mm512_srli_epi32(pairs, 16);
}

// All that a row needs and that does not depend on the states, for its two halves.
struct Row {
  HEADRACE_AVX512 Row(const std::uint8_t* symbols, const Table& slots_of, const Table& start_of) {
    const __m512i paired = _mm512_or_si512(widen(symbols), _mm512_slli_epi32(widen(symbols + 16), 16));
    split(slots_of.look_up(paired), slots);
    split(start_of.look_up(paired), start);
    for (std::size_t v = 0; v < 2; ++v) {
      // One step of Newton's method makes it good to 22 bits.
      const __m512 divisor = _mm512_cvtepi32_ps(slots[v]);
      const __m512 rough = _mm512_rcp14_ps(divisor);
      reciprocal[v] = _mm512_fmadd_ps(rough, _mm512_fnmadd_ps(rough, divisor, _mm512_set1_ps(1)), rough);
    }
  }

  __m512i slots[2];
  __m512i start[2];
  __m512 reciprocal[2];
};

// Each step for both halves in turn, so that their waits overlap.
HEADRACE_AVX512 inline void encode(const Row& row, __m512i (&states)[2], std::uint16_t*& words) {
  __mmask16 due[2];
  __m512i kept[2];
  __m512i quotient[2];
  __m512i rest[2];
  for (int v = 0; v < 2; ++v) due[v] = _mm512_cmpge_epu32_mask(states[v], _mm512_slli_epi32(row.slots[v], kFullShift));
  for (int v = 0; v < 2; ++v) kept[v] = _mm512_mask_srli_epi32(states[v], due[v], states[v], 16);
  // It is below 2^19, so the nearest integer is right or over by one.
  for (int v = 0; v < 2; ++v)
    quotient[v] = _mm512_cvtps_epi32(_mm512_mul_ps(_mm512_cvtepi32_ps(kept[v]), row.reciprocal[v]));
  for (int v = 0; v < 2; ++v) rest[v] = _mm512_sub_epi32(kept[v], _mm512_mullo_epi32(quotient[v], row.slots[v]));
  for (int v = 1; v >= 0; --v) {
    const unsigned count = _mm_popcnt_u32(due[v]);
    words -= count;
    _mm256_mask_storeu_epi16(words, _bzhi_u32(~0U, count),
                             _mm512_cvtepi32_epi16(_mm512_mask_compress_epi32(states[v], due[v], states[v])));
  }
  for (int v = 0; v < 2; ++v) {
    const __m512i excess =
        _mm512_and_si512(_mm512_srai_epi32(rest[v], 31), _mm512_sub_epi32(_mm512_set1_epi32(kSlots), row.slots[v]));
    const __m512i base = _mm512_add_epi32(_mm512_slli_epi32(quotient[v], kSlotBits), row.start[v]);
    states[v] = _mm512_sub_epi32(_mm512_add_epi32(base, rest[v]), excess);
  }
}

}  // namespace

HEADRACE_AVX512 std::uint16_t* encode_rows(const std::uint8_t* plane, std::uint32_t symbols, const Counts& shares,
                                           States& states, std::uint16_t* words, Lookahead& ahead) {
  if (symbols == 0) return words;
  const Table slots_of(shares, 0);
  const Table start_of(shares, 16);
  __m512i lanes[2] = {_mm512_loadu_si512(states.data()), _mm512_loadu_si512(&states[16])};
  Row row(plane + symbols - kLanes, slots_of, start_of);
  for (symbols -= kLanes; symbols != 0; symbols -= kLanes) {
    ahead.step();
    const Row next(plane + symbols - kLanes, slots_of, start_of);
    encode(row, lanes, words);
    row = next;
  }
  encode(row, lanes, words);
  _mm512_storeu_si512(states.data(), lanes[0]);
  _mm512_storeu_si512(&states[16], lanes[1]);
  return words;
}

}  // namespace headrace::planes::simd::avx512
// NOLINTEND(modernize-avoid-c-arrays, portability-simd-intrinsics)

#endif
