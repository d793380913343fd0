#include "headrace/erasure.hpp"

#include <algorithm>
#include <bitset>
#include <numeric>
#include <vector>

#include "base/error.hpp"
#include "device/overlap.hpp"
#include "kernels/codes/backend.hpp"
#include "kernels/codes/host/erasure.hpp"
#include "kernels/codes/staging.hpp"

namespace headrace {
namespace {

using kernels::kMostStripes;
using kernels::Staging;

// `written` lists indices of `stripes`.
void check_stripes(std::span<const ConstSpan> stripes, std::span<const unsigned> written) {
  for (std::size_t i = 0; i < stripes.size(); ++i) {
    if (stripes[i].size() != stripes[0].size()) {
      fail(Errc::invalid_argument, "stripe {} has {} bytes and stripe 0 has {}: the sizes must be equal", i,
           stripes[i].size(), stripes[0].size());
    }
    for (const unsigned target : written) {
      if (target != i && overlap(stripes[target], stripes[i])) {
        fail(Errc::invalid_argument, "stripe {} is to be written, but overlaps stripe {}", target, i);
      }
    }
  }
}

std::vector<unsigned> numbers_from(unsigned first, unsigned count) {
  std::vector<unsigned> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

}  // namespace

struct ReedSolomon::State {
  State(const Stream& stream, unsigned data, unsigned parity)
      : stream(stream),
        data(data),
        parity(parity),
        encoding(kernels::erasure_factors(data, numbers_from(0, data), numbers_from(data, parity))) {}

  // How much of each stripe to take at a time.
  [[nodiscard]] std::uint64_t slice_size(const kernels::Mixture& whole) const {
    const auto unreached = [&](ConstSpan stripe) { return !stream.device().backend().kernels_reach(stripe); };
    const std::uint64_t staged = std::max(std::count_if(whole.given.begin(), whole.given.end(), unreached),
                                          std::count_if(whole.wanted.begin(), whole.wanted.end(), unreached));
    return staged == 0 ? whole.given[0].size() : Staging::kRoom / staged / Staging::kUnit * Staging::kUnit;
  }

  void mix(const kernels::Mixture& whole) {
    const std::uint64_t size = whole.given[0].size();
    const std::uint64_t most = slice_size(whole);
    for (std::uint64_t done = 0; done < size; done += most) {
      const std::uint64_t slice = std::min(most, size - done);
      Staging staging(stream, staging_memory);
      std::vector<ConstSpan> given(whole.given.size());
      std::vector<Span> wanted(whole.wanted.size());
      for (std::size_t i = 0; i < given.size(); ++i) given[i] = staging.input(whole.given[i].subspan(done, slice));
      for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = staging.output(whole.wanted[i].subspan(done, slice));
      staging.upload();
      (kernels::is_cuda(stream) ? kernels::mix_with_cuda : kernels::mix_on_host)({whole.factors, given, wanted},
                                                                                 stream);
      staging.finish();
    }
  }

  Stream stream;
  const unsigned data;
  const unsigned parity;
  const std::vector<std::uint8_t> encoding;
  kernels::StagingMemory staging_memory;
};

ReedSolomon::ReedSolomon(const Stream& stream, unsigned data, unsigned parity) {
  if (data == 0 || parity == 0 || std::uint64_t{data} + parity > kMostStripes) {
    fail(Errc::invalid_argument,
         "there is no code of {}+{} stripes: use at least 1 of each kind, and at most {} in all", data, parity,
         kMostStripes);
  }
  state_ = std::make_unique<State>(stream, data, parity);
}

ReedSolomon::ReedSolomon(ReedSolomon&&) noexcept = default;
ReedSolomon& ReedSolomon::operator=(ReedSolomon&&) noexcept = default;
ReedSolomon::~ReedSolomon() = default;

void ReedSolomon::encode(std::span<const ConstSpan> data, std::span<const Span> parity) {
  State& state = *state_;
  if (data.size() != state.data || parity.size() != state.parity) {
    fail(Errc::invalid_argument, "encode {}+{} stripes: the code takes {}+{}", data.size(), parity.size(), state.data,
         state.parity);
  }
  std::vector<ConstSpan> stripes(data.begin(), data.end());
  stripes.insert(stripes.end(), parity.begin(), parity.end());
  check_stripes(stripes, numbers_from(state.data, state.parity));
  state.mix({state.encoding, data, parity});
}

void ReedSolomon::rebuild(std::span<const Span> stripes, std::span<const unsigned> missing) {
  State& state = *state_;
  if (stripes.size() != state.data + state.parity) {
    fail(Errc::invalid_argument, "rebuild among {} stripes: a {}+{} code takes {}, the missing ones included",
         stripes.size(), state.data, state.parity, state.data + state.parity);
  }
  if (missing.size() > state.parity) {
    fail(Errc::invalid_argument, "rebuild {} stripes: a {}+{} code rebuilds at most {}", missing.size(), state.data,
         state.parity, state.parity);
  }
  std::bitset<kMostStripes> is_missing;
  std::vector<Span> wanted;
  for (const unsigned index : missing) {
    if (index >= stripes.size()) {
      fail(Errc::invalid_argument, "rebuild stripe {}: the stripes are 0 to {}", index, stripes.size() - 1);
    }
    if (is_missing[index]) fail(Errc::invalid_argument, "rebuild stripe {}: it is listed twice", index);
    is_missing.set(index);
    wanted.push_back(stripes[index]);
  }
  check_stripes(std::vector<ConstSpan>(stripes.begin(), stripes.end()), missing);
  if (missing.empty()) return;

  std::vector<unsigned> sources;
  std::vector<ConstSpan> given;
  for (unsigned index = 0; sources.size() < state.data; ++index) {
    if (is_missing[index]) continue;
    sources.push_back(index);
    given.emplace_back(stripes[index]);
  }
  state.mix({kernels::erasure_factors(state.data, sources, missing), given, wanted});
}

}  // namespace headrace
