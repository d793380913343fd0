// Reductions and prefix sums.

#include <algorithm>

#include "base/shares.hpp"
#include "flow/kernels/host/host.hpp"

namespace headrace::flow::host {
namespace {

// Lines that lie side by side are taken this many at a time.
constexpr std::uint32_t kWidth = 256;

// Calls body(outer, chunk, first inner, count) for all the lines.
template <class Body>
void share_lines(const Lines& lines, std::uint32_t chunks, ThreadPool& workers, const Body& body) {
  const std::uint64_t across = divide_up(lines.inner, kWidth);
  const std::uint64_t elements = divide_up(lines.length, chunks) * std::min(lines.inner, kWidth);
  in_shares(workers, across * chunks * lines.outer, divide_up(kShare, elements),
            [&](std::size_t first, std::size_t end) {
              for (std::size_t unit = first; unit < end; ++unit) {
                const std::uint32_t inner = unit % across * kWidth;
                body(unit / across / chunks, unit / across % chunks, inner, std::min(kWidth, lines.inner - inner));
              }
            });
}

template <class Total>
__attribute__((noinline)) void store_all(DType type, void* output, std::size_t first, const Total* totals,
                                         std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) store_as(type, output, first + i, totals[i]);
}

template <class T, class Join>
void reduce_as(const Reduction& job, ThreadPool& workers, Wide<T> identity, const Join& join) {
  const Lines& lines = job.lines;
  const std::size_t each = divide_up(lines.length, job.chunks);
  share_lines(lines, job.chunks, workers,
              [&](std::size_t outer, std::size_t chunk, std::size_t inner, std::size_t count) {
                const T* const input = static_cast<const T*>(job.input) + outer * lines.length * lines.inner + inner;
                std::size_t at = chunk * each;
                const std::size_t end = std::min<std::size_t>(lines.length, at + each);
                std::array<Wide<T>, kWidth> totals;
                std::fill_n(totals.begin(), count, identity);
                if (constexpr std::size_t kLanes = 8; lines.inner == 1 && at + kLanes <= end) {
                  std::array<Wide<T>, kLanes> lanes;
                  lanes.fill(identity);
                  for (; at + kLanes <= end; at += kLanes) {
                    for (std::size_t i = 0; i < kLanes; ++i) lanes[i] = join(lanes[i], widen(input[at + i]));
                  }
                  for (const Wide<T> lane : lanes) totals[0] = join(totals[0], lane);
                }
                for (; at < end; ++at) {
                  for (std::size_t i = 0; i < count; ++i)
                    totals[i] = join(totals[i], widen(input[at * lines.inner + i]));
                }
                store_all(job.output_type, job.output, (outer * job.chunks + chunk) * lines.inner + inner,
                          totals.data(), count);
              });
}

template <class T>
void scan_as(const Scanning& job, ThreadPool& workers) {
  const Lines& lines = job.lines;
  share_lines(lines, 1, workers, [&](std::size_t outer, std::size_t /*chunk*/, std::size_t inner, std::size_t count) {
    const std::size_t line = outer * lines.inner + inner;
    const T* input = static_cast<const T*>(job.input) + lines.start(line);
    Summed<T>* output = static_cast<Summed<T>*>(job.output) + lines.start(line);
    const auto carried = [&](std::size_t i) -> Wide<T> {
      return job.carry_in != nullptr ? static_cast<const Wide<T>*>(job.carry_in)[line + i] : 0;
    };
    std::array<Wide<T>, kWidth> totals;
    if (lines.inner == 1) {
      Wide<T> total = carried(0);
      for (std::size_t at = 0; at < lines.length; ++at)
        output[at] = narrow<Summed<T>>(total = plus<Wide<T>>(total, widen(input[at])));
      totals[0] = total;
    } else {
      for (std::size_t i = 0; i < count; ++i) totals[i] = carried(i);
      for (std::size_t at = 0; at < lines.length; ++at, input += lines.inner, output += lines.inner) {
        for (std::size_t i = 0; i < count; ++i)
          output[i] = narrow<Summed<T>>(totals[i] = plus<Wide<T>>(totals[i], widen(input[i])));
      }
    }
    if (job.carry_out != nullptr) std::copy_n(totals.begin(), count, static_cast<Wide<T>*>(job.carry_out) + line);
  });
}

}  // namespace

void reduce(const Reduction& job, ThreadPool& workers) {
  visit_type(job.input_type, [&](auto stored) {
    using T = decltype(stored);
    visit_fold<Wide<T>>(job.fold, [&](Wide<T> identity, auto join) { reduce_as<T>(job, workers, identity, join); });
  });
}

void join(const Joining& job, ThreadPool& workers) {
  visit_partial_type(job.input_type, [&](auto stored) {
    using T = decltype(stored);
    visit_fold<Wide<T>>(job.fold, [&](Wide<T> identity, auto fold) {
      in_shares(workers, job.count, kShare, [&](std::size_t first, std::size_t end) {
        for (std::size_t at = first; at < end; ++at) {
          Wide<T> total = identity;
          for (std::size_t i = 0; i < job.input_count; ++i)
            total = fold(total, static_cast<const T*>(job.inputs[i])[at]);
          store_all(job.output_type, job.output, at, &total, 1);
        }
      });
    });
  });
}

void scan(const Scanning& job, ThreadPool& workers) {
  visit_type(job.type, [&](auto stored) { scan_as<decltype(stored)>(job, workers); });
}

}  // namespace headrace::flow::host
