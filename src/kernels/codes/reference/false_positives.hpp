#pragma once

#include <cmath>

namespace headrace::reference {

// The share of absent hashes that a blocked Bloom filter lets through. The count of hashes that a block holds follows
// Poisson's law, and each has set one of 32 bits in each of eight words.
inline double false_positives(double hashes_per_block) {
  double rate = 0;
  double chance = std::exp(-hashes_per_block);
  for (int held = 1; held < 4 * hashes_per_block + 50; ++held) {
    chance *= hashes_per_block / held;
    rate += chance * std::pow(1 - std::pow(31.0 / 32, held), 8);
  }
  return rate;
}

}  // namespace headrace::reference
