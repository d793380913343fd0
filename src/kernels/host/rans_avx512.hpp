#pragma once

#include "kernels/host/planes_simd.hpp"

// The rANS coder's loop over whole rows, where there is AVX-512. Highway lacks its look-ups in registers.
namespace headrace::planes::simd::avx512 {

std::uint16_t* encode_rows(const std::uint8_t* plane, std::uint32_t symbols, const Counts& shares, States& states,
                           std::uint16_t* words, Lookahead& ahead);

}  // namespace headrace::planes::simd::avx512
