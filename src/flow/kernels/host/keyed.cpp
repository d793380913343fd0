// Look-ups, and folds of stretches whose bounds are data.

#include <numeric>
#include <vector>

#include "base/shares.hpp"
#include "flow/kernels/host/host.hpp"

namespace headrace::flow::host {
namespace {

template <class Each>
void for_each_element(ThreadPool& workers, std::size_t count, const Each& each) {
  in_shares(workers, count, kShare, [&](std::size_t at, std::size_t end) {
    for (; at < end; ++at) each(at);
  });
}

// How many stretches make a share of the work, were they all as long.
std::size_t stretches_per_share(std::uint64_t stretches, std::uint64_t terms) {
  return divide_up(kShare * stretches, terms + stretches);
}

template <class T>
void multiply_rows(const SparseMultiplication& job, std::size_t first, std::size_t end) {
  std::vector<Wide<T>> totals(job.width);
  for (std::size_t row = first; row < end; ++row) {
    const Stretch stretch = job.stretch(job.rows.first + row);
    if (job.width == 1) {
      Wide<T> total = 0;
      for (std::uint32_t entry = stretch.first; entry < stretch.end; ++entry) {
        if (const T* const factor = job.factors<T>(entry)) total += job.term(entry, *factor);
      }
      job.store<T>(row, total);
      continue;
    }
    for (std::uint32_t entry = stretch.first; entry < stretch.end; ++entry) {
      const T* const factors = job.factors<T>(entry);
      for (std::size_t x = 0; factors != nullptr && x < totals.size(); ++x) totals[x] += job.term(entry, factors[x]);
    }
    for (std::size_t x = 0; x < totals.size(); ++x) job.store<T>(row * job.width + x, std::exchange(totals[x], 0));
  }
}

}  // namespace

void take(const Taking& job, ThreadPool& workers) {
  visit_size(job.element_size, [&](auto element) {
    for_each_element(workers, job.count, [job](std::size_t at) { job.take<decltype(element)>(at); });
  });
}

void find(const Finding& job, ThreadPool& /*workers*/) {
  std::size_t found = 0;
  for (std::uint32_t at = 0; at < job.length; ++at) {
    job.output[found] = at;
    found += job.mask[at] != 0 ? 1 : 0;
  }
  std::fill(job.output + found, job.output + job.length, UINT32_MAX);
}

void mark(const Marking& job, ThreadPool& workers) {
  for_each_element(workers, job.keys.count, [job](std::size_t at) { job.mark(at); });
}

void search(const Searching& job, ThreadPool& workers) {
  for_each_element(workers, job.needles.count, [job](std::size_t at) { job.search(at); });
}

void count(const Counting& job, ThreadPool& /*workers*/) { std::iota(job.output, job.output + job.count, job.first); }

void fold(const Grouping& job, ThreadPool& workers) {
  visit_wide_type(job.type, [&](auto wide) {
    using T = decltype(wide);
    const auto* const values = static_cast<const T*>(job.values);
    visit_fold<T>(job.fold, [&](T identity, auto join) {
      in_shares(workers, job.count, stretches_per_share(job.count, job.length), [&](std::size_t at, std::size_t end) {
        for (; at < end; ++at) {
          const Stretch stretch = job.stretch(at);
          static_cast<T*>(job.output)[at] =
              std::accumulate(values + stretch.first, values + stretch.end, identity, join);
        }
      });
    });
  });
}

void multiply(const SparseMultiplication& job, ThreadPool& workers) {
  const std::size_t share = divide_up(stretches_per_share(job.part_rows, job.entries), job.width);
  visit_factor_type(job.type, [&](auto factor) {
    in_shares(workers, job.rows.end - job.rows.first, share,
              [&](std::size_t first, std::size_t end) { multiply_rows<decltype(factor)>(job, first, end); });
  });
}

}  // namespace headrace::flow::host
