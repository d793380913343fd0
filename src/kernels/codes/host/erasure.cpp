#include "kernels/codes/host/erasure.hpp"

#include <isa-l/erasure_code.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/sizes.hpp"

namespace headrace::kernels {

// Only the data stripes that are not given are unknown, so only that much of the matrix is inverted.
std::vector<std::uint8_t> erasure_factors(unsigned data, std::span<const unsigned> given,
                                          std::span<const unsigned> wanted) {
  // Of data stripe `part` in any stripe, as gf_gen_cauchy1_matrix has it.
  const auto share = [data](unsigned stripe, unsigned part) -> std::uint8_t {
    return stripe < data ? stripe == part : gf_inv(stripe ^ part);
  };
  std::vector<unsigned> unknown;
  std::vector<unsigned> parities;  // Their places in `given`.
  for (unsigned i = 0; i < data; ++i) {
    if (std::find(given.begin(), given.end(), i) == given.end()) unknown.push_back(i);
    if (given[i] >= data) parities.push_back(i);
  }
  const std::size_t count = parities.size();
  std::vector<std::uint8_t> known(count * count);
  std::vector<std::uint8_t> inverse(count * count);
  for (std::size_t i = 0; i < known.size() && unknown.size() == count; ++i) {
    known[i] = share(given[parities[i / count]], unknown[i % count]);
  }
  if (unknown.size() != count || gf_invert_matrix(known.data(), inverse.data(), static_cast<int>(count)) != 0) {
    fail(Errc::invalid_argument, "a stripe is given twice");
  }

  std::vector<std::uint8_t> factors(wanted.size() * data);
  for (std::size_t w = 0; w < wanted.size(); ++w) {
    std::uint8_t* row = &factors[w * data];
    for (std::size_t i = 0; i < inverse.size(); ++i) {
      row[parities[i % count]] ^= gf_mul(share(wanted[w], unknown[i / count]), inverse[i]);
    }
    // The parity brings the known data along, which must be taken out again.
    for (unsigned i = 0; i < data; ++i) {
      if (given[i] >= data) continue;
      row[i] = share(wanted[w], given[i]);
      for (const unsigned place : parities) row[i] ^= gf_mul(row[place], share(given[place], given[i]));
    }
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
