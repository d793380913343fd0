#pragma once

#include <array>
#include <cstdint>

#include "kernels/host/lookahead.hpp"
#include "kernels/planes.hpp"

// The inner loops of the planes codec, compiled for several instruction sets. Where a base is not null, they work on
// the XOR with it.
namespace headrace::planes {

// One word for each symbol.
using Counts = std::array<std::uint32_t, 256>;
using States = std::array<std::uint32_t, kLanes>;

namespace simd {

Guess guess_at(const std::uint8_t* chunk, const std::uint8_t* base, std::uint32_t size, std::uint32_t width);
// Counts a plane's symbols, and gives each its weight's code.
void weigh(const std::uint8_t* plane, std::uint32_t symbols, Counts& counts, Counts& codes, Lookahead& ahead);

// Lays the planes end to end.
void split(const std::uint8_t* chunk, const std::uint8_t* base, std::uint32_t size, std::uint32_t width,
           std::uint8_t* planes);
// The base may be the chunk.
void join(const std::array<const std::uint8_t*, kWidest>& planes, const std::uint8_t* base, std::uint32_t size,
          std::uint32_t width, std::uint8_t* chunk);

// A share is a symbol's number of slots, then its first slot, in 16 bits each.

std::uint32_t cost_with(const Counts& shares, const Counts& counts);
// Writes words downward from `end`, and gives the first. It may scribble on kLanes words below that.
std::uint16_t* encode_symbols(const std::uint8_t* plane, std::uint32_t symbols, const Counts& shares, States& states,
                              std::uint16_t* end, Lookahead& ahead);
// There is room for kLanes more words after `words`, and `table` has room for kSlots + kLanes.
void decode_symbols(const Counts& shares, const States& states, const std::uint16_t* words, std::uint32_t word_count,
                    std::uint32_t* table, std::uint8_t* plane, std::uint32_t symbols, Lookahead& ahead);

}  // namespace simd
}  // namespace headrace::planes
