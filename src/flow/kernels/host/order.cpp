// A stable radix sort, from the lowest digit up.

#include <cstring>
#include <utility>
#include <vector>

#include "base/shares.hpp"
#include "flow/kernels/host/host.hpp"

namespace headrace::flow::host {
namespace {

constexpr unsigned kDigitBits = 8;
using Counts = std::array<std::uint32_t, 1 << kDigitBits>;

template <class Ordinal>
struct Side {
  Ordinal* ordinals;
  std::uint32_t* positions;
};

template <class Ordinal>
void sort_by_digit(Side<Ordinal> from, Side<Ordinal> to, std::size_t count, unsigned shift, ThreadPool& workers) {
  const std::size_t share = std::max<std::size_t>(divide_up(count, workers.size()), kShare);
  const auto digit_at = [&](std::size_t at) { return from.ordinals[at] >> shift & ((1 << kDigitBits) - 1); };
  std::vector<Counts> places(divide_up(count, share));
  in_shares(workers, count, share, [&](std::size_t at, std::size_t end) {
    for (Counts& counts = places[at / share]; at < end; ++at) ++counts[digit_at(at)];
  });
  std::uint32_t before = 0;
  for (std::size_t digit = 0; digit < std::tuple_size_v<Counts>; ++digit) {
    for (Counts& counts : places) before += std::exchange(counts[digit], before);
  }
  in_shares(workers, count, share, [&](std::size_t at, std::size_t end) {
    for (Counts next = places[at / share]; at < end; ++at) {
      const std::uint32_t place = next[digit_at(at)]++;
      to.ordinals[place] = from.ordinals[at];
      to.positions[place] = from.positions[at];
    }
  });
}

template <class Ordinal>
void order_as(const Ordering& job, ThreadPool& workers) {
  const std::size_t padded = Ordering::padded(job.keys.count);
  auto* const ordinals = static_cast<Ordinal*>(job.scratch);
  auto* const positions = reinterpret_cast<std::uint32_t*>(ordinals + 2 * padded);
  Side<Ordinal> current{ordinals, positions};
  Side<Ordinal> spare{ordinals + padded, positions + padded};
  const std::uint64_t first = job.keys.ordinal(0);
  std::atomic<std::uint64_t> varying = 0;
  in_shares(workers, job.keys.count, kShare, [&](std::size_t at, std::size_t end) {
    std::uint64_t bits = 0;
    for (; at < end; ++at) {
      bits |= first ^ (ordinals[at] = job.keys.ordinal(at));
      positions[at] = at;
    }
    varying |= bits;
  });
  for (unsigned shift = 0; shift < 8 * sizeof(Ordinal); shift += kDigitBits) {
    if ((varying >> shift & ((1 << kDigitBits) - 1)) == 0) continue;
    sort_by_digit(current, spare, job.keys.count, shift, workers);
    std::swap(current, spare);
  }
  std::memcpy(job.output, current.positions + job.skip, job.count * sizeof(std::uint32_t));
}

}  // namespace

void order(const Ordering& job, ThreadPool& workers) {
  size_of(job.keys.type) == 8 ? order_as<std::uint64_t>(job, workers) : order_as<std::uint32_t>(job, workers);
}

}  // namespace headrace::flow::host
