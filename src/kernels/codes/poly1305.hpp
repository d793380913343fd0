#pragma once

#include <array>
#include <cstdint>

// Arithmetic modulo 2^130 - 5, for host and device code alike. No branch or address depends on a number's value.
namespace headrace::poly1305 {

// 16 bytes: a block, half a key, or a tag.
using Words = std::array<std::uint32_t, 4>;
// Five limbs, 26 bits apart. Each is at most a little over 2^26, so a value has several forms.
using Number = std::array<std::uint32_t, 5>;
// The same before carrying. The last limb stays below 2^55, and the others below 2^57.
using Sum = std::array<std::uint64_t, 5>;

inline constexpr std::uint32_t kLimb = (1 << 26) - 1;

constexpr Number carry(const Sum& sum) {
  Number number{};
  std::uint32_t over = 0;
  for (unsigned i = 0; i < 5; ++i) {
    const std::uint64_t limb = sum[i] + over;
    number[i] = static_cast<std::uint32_t>(limb) & kLimb;
    over = static_cast<std::uint32_t>(limb >> 26);
  }
  const std::uint32_t lowest = number[0] + 5 * over;
  number[0] = lowest & kLimb;
  number[1] += lowest >> 26;
  return number;
}

constexpr Sum spread(const Words& words, std::uint32_t above) {
  return {words[0], std::uint64_t{words[1]} << 6, std::uint64_t{words[2]} << 12, std::uint64_t{words[3]} << 18,
          above << 24};
}

// What a whole block of a message stands for.
constexpr Sum coefficient(const Words& block) { return spread(block, 1); }

// The point at which the message's polynomial is evaluated, from the first half of the key.
constexpr Number point(const Words& key) {
  return carry(spread({key[0] & 0x0fffffff, key[1] & 0x0ffffffc, key[2] & 0x0ffffffc, key[3] & 0x0ffffffc}, 0));
}

[[gnu::always_inline]] constexpr Number multiply_add(const Number& a, const Number& b, Sum sum = {}) {
  for (unsigned i = 0; i < 5; ++i) {
    for (unsigned j = 0; j < 5; ++j) {
      const std::uint32_t factor = j <= i ? b[i - j] : 5 * b[5 + i - j];
      sum[i] += std::uint64_t{a[j]} * factor;
    }
  }
  return carry(sum);
}

// The time taken shows the exponent, which is only ever a length.
constexpr Number times_power(Number number, Number base, std::uint64_t exponent) {
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) number = multiply_add(number, base);
    if (exponent > 1) base = multiply_add(base, base);
  }
  return number;
}

// The value's least form, plus the second half of the key, modulo 2^128.
constexpr Words tag(const Number& value, const Words& pad) {
  std::uint32_t past_modulus = 5;
  for (const std::uint32_t limb : value) past_modulus = (limb + past_modulus) >> 26;
  Words words{};
  std::uint64_t sum = value[0] + 5 * past_modulus;
  for (unsigned i = 0; i < 4; ++i) {
    sum += (std::uint64_t{value[i + 1]} << (26 - 6 * i)) + pad[i];
    words[i] = static_cast<std::uint32_t>(sum);
    sum >>= 32;
  }
  return words;
}

}  // namespace headrace::poly1305
