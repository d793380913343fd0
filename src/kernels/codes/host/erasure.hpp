#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Reed-Solomon over GF(256) with ISA-L's Cauchy matrix. The data stripes are numbered first, then those of parity.
namespace headrace::kernels {

inline constexpr unsigned kMostStripes = 256;

// A row of `data` factors for each of `wanted`, which give it from the stripes `given`. Those are `data` different
// ones.
std::vector<std::uint8_t> erasure_factors(unsigned data, std::span<const unsigned> given,
                                          std::span<const unsigned> wanted);

// Applies such rows on the calling thread.
class StripeMixer {
 public:
  StripeMixer(std::vector<std::uint8_t> factors, unsigned data);

  void mix(std::span<const std::byte* const> given, std::span<std::byte* const> wanted, std::size_t size) const;

 private:
  std::vector<std::uint8_t> tables_;
};

}  // namespace headrace::kernels
