#include "kernels/codes/host/erasure.hpp"

#include <isa-l/erasure_code.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace headrace::kernels {

std::vector<std::uint8_t> erasure_factors(unsigned data, unsigned parity, std::span<const unsigned> given,
                                          std::span<const unsigned> wanted) {
  std::vector<std::uint8_t> code((data + parity) * data);
  gf_gen_cauchy1_matrix(code.data(), static_cast<int>(data + parity), static_cast<int>(data));
  std::vector<std::uint8_t> known(data * data);
  for (unsigned row = 0; row < data; ++row) std::copy_n(&code[given[row] * data], data, &known[row * data]);
  std::vector<std::uint8_t> inverse(known.size());
  if (gf_invert_matrix(known.data(), inverse.data(), static_cast<int>(data)) != 0) {
    fail(Errc::invalid_argument, "a stripe is given twice");
  }
  std::vector<std::uint8_t> factors(wanted.size() * data);
  for (std::size_t i = 0; i < factors.size(); ++i) {
    for (unsigned k = 0; k < data; ++k)
      factors[i] ^= gf_mul(code[wanted[i / data] * data + k], inverse[k * data + i % data]);
  }
  return factors;
}

StripeMixer::StripeMixer(std::vector<std::uint8_t> factors, unsigned data) : tables_(32 * factors.size()) {
  ec_init_tables(static_cast<int>(data), static_cast<int>(factors.size() / data), factors.data(), tables_.data());
}

// ISA-L counts in ints, and promises nothing by const.
void StripeMixer::mix(std::span<const std::byte* const> given, std::span<std::byte* const> wanted,
                      std::size_t size) const {
  std::array<std::uint8_t*, kMostStripes> from{};
  std::array<std::uint8_t*, kMostStripes> to{};
  for (std::uint64_t done = 0; done < size && !wanted.empty(); done += kGiB) {
    const auto at = [done](const std::byte* stripe) {
      return reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(stripe)) + done;
    };
    std::transform(given.begin(), given.end(), from.begin(), at);
    std::transform(wanted.begin(), wanted.end(), to.begin(), at);
    ec_encode_data(static_cast<int>(std::min(kGiB, size - done)), static_cast<int>(given.size()),
                   static_cast<int>(wanted.size()), const_cast<std::uint8_t*>(tables_.data()), from.data(), to.data());
  }
}

}  // namespace headrace::kernels
