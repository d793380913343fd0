#pragma once

#include <array>
#include <cstdint>

// ChaCha20's block function (RFC 8439), for host and device code alike.
namespace headrace::chacha20 {

using Key = std::array<std::uint32_t, 8>;
using Nonce = std::array<std::uint32_t, 3>;
using Block = std::array<std::uint32_t, 16>;

[[gnu::always_inline]] constexpr void step(std::uint32_t& sum, std::uint32_t added, std::uint32_t& turned, int bits) {
  sum += added;
  turned ^= sum;
  turned = turned << bits | turned >> (32 - bits);
}

// Of the columns, or with a slant of 1 the diagonals.
template <unsigned kSlant>
[[gnu::always_inline]] constexpr void mix(Block& v) {
  for (unsigned a = 0; a < 4; ++a) {
    const unsigned b = 4 + (a + kSlant) % 4;
    const unsigned c = 8 + (a + 2 * kSlant) % 4;
    const unsigned d = 12 + (a + 3 * kSlant) % 4;
    step(v[a], v[b], v[d], 16);
    step(v[c], v[d], v[b], 12);
    step(v[a], v[b], v[d], 8);
    step(v[c], v[d], v[b], 7);
  }
}

// Unrolled by recursion, so that what does not depend on the counter can leave the caller's loop.
template <unsigned kRounds>
[[gnu::always_inline]] constexpr void mix_rounds(Block& v) {
  if constexpr (kRounds > 1) mix_rounds<kRounds - 1>(v);
  mix<(kRounds - 1) % 2>(v);
}

[[gnu::always_inline]] constexpr Block key_stream(const Key& key, const Nonce& nonce, std::uint32_t counter) {
  const Block start = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, key[0],  key[1],   key[2],   key[3],
                       key[4],     key[5],     key[6],     key[7],     counter, nonce[0], nonce[1], nonce[2]};
  Block v = start;
  mix_rounds<20>(v);
  for (unsigned i = 0; i < v.size(); ++i) v[i] += start[i];
  return v;
}

}  // namespace headrace::chacha20
