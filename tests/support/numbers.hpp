#pragma once

#include <cmath>
#include <random>

#include "base/bytes.hpp"

// Stand-ins for the state of a training run. The benchmarks use them too.
namespace headrace::test {

// Normally distributed weights, after a drift of this share of their spread. Width 2 is bfloat16, and width 1 the top
// byte of a float16. One seed gives the same weights at every drift.
inline Bytes weights(std::size_t size, std::uint32_t width, double drift = 0, std::uint64_t seed = 0) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal(0, 0.02);
  Bytes bytes(size);
  for (std::size_t at = 0; at + width <= size; at += width) {
    const double start = normal(random);
    const double value = start + drift * normal(random);
    std::uint64_t bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    if (width == 8) bits = std::bit_cast<std::uint64_t>(value);
    if (width == 2) bits = (bits + 0x8000) >> 16;
    if (width == 1) bits = (bits >> 24 & 0x80) | (bits >> 21 & 0x7f);
    std::memcpy(&bytes[at], &bits, width);
  }
  return bytes;
}

// The order-0 entropy of the byte planes, as a share of the size.
inline double plane_entropy(ByteView bytes, std::uint32_t width, ByteView base = {}) {
  std::vector<double> counts(256 * width);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    ++counts[i % width * 256 + std::to_integer<std::size_t>(base.empty() ? bytes[i] : bytes[i] ^ base[i])];
  }
  const auto size = static_cast<double>(bytes.size());
  double bits = 0;
  for (const double count : counts) bits -= count == 0 ? 0 : count * std::log2(count * width / size);
  return bits / 8 / size;
}

}  // namespace headrace::test
