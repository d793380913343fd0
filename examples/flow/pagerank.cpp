#include "pagerank.hpp"

#include <atomic>
#include <numeric>

namespace example {
namespace {

namespace flow = headrace::flow;

constexpr float kDamping = 0.85F;
constexpr float kConverged = 1e-9F;

}  // namespace

// The matrix is kept, so each pass starts with the parts that are on the device already.
Array rank_pages(const flow::Engine& engine, const flow::SparseMatrix& links, const Run& run) {
  const flow::SparseMatrix kept = links.keep();
  const std::uint64_t pages = links.shape()[0];
  const auto even = std::make_shared<std::vector<float>>(pages, 1.0F / static_cast<float>(pages));
  Array ranks = view(engine, *even, even);
  for (int step = 0; step < kPageRankSteps; ++step) {
    const Array passed = kDamping * matmul(kept, ranks);
    // The rest, with the rank of pages that link nowhere, is spread over all.
    const Array next = (passed + (1 - passed.sum()) / pages).keep();
    float change = 1;
    run({{next},
         {apply(flow::Function::absolute, next - ranks).sum(),
          headrace::Span(&change, sizeof change, headrace::Memory::host)}});
    ranks = next;
    if (change < kConverged) break;
  }
  return ranks;
}

bool check_ranks(const Web& web, const std::vector<float>& found) {
  const auto pages = static_cast<double>(web.pages());
  std::vector<double> ranks(web.pages(), 1 / pages);
  for (int step = 0; step < kPageRankSteps; ++step) {
    std::vector<double> next(ranks.size());
    in_parallel(next.size(), [&](std::uint64_t page, std::uint64_t end) {
      for (; page < end; ++page) {
        for (std::uint64_t link = web.offsets[page]; link < web.offsets[page + 1]; ++link) {
          next[page] += kDamping * web.shares[link] * ranks[web.sources[link]];
        }
      }
    });
    const double rest = (1 - std::accumulate(next.begin(), next.end(), 0.0)) / pages;
    std::transform(next.begin(), next.end(), ranks.begin(), [&](double passed) { return passed + rest; });
  }
  return std::equal(ranks.begin(), ranks.end(), found.begin(), found.end(),
                    [](double expected, float got) { return close(got, expected, 1e-4 * expected); });
}

Web::Web(std::uint64_t bytes, std::uint32_t links_per_page) : offsets(bytes / (8 * links_per_page + 4) + 1) {
  // Pareto's law, whose mean here is twice its least.
  for (std::uint64_t page = 0; page < pages(); ++page) {
    const double chance = static_cast<double>((scramble(page, 1) >> 24) + 1) * 0x1p-40;
    offsets[page + 1] = offsets[page] + std::lround(links_per_page / 2.0 / std::sqrt(chance));
  }
  sources.resize(offsets.back());
  shares.resize(offsets.back());
  std::vector<std::atomic<std::uint32_t>> links_from(pages());
  in_parallel(sources.size(), [&](std::uint64_t link, std::uint64_t end) {
    for (; link < end; ++link) ++links_from[sources[link] = (scramble(link, 2) >> 32) * pages() >> 32];
  });
  in_parallel(sources.size(), [&](std::uint64_t link, std::uint64_t end) {
    for (; link < end; ++link) shares[link] = 1.0F / static_cast<float>(links_from[sources[link]]);
  });
}

flow::SparseMatrix Web::in(const flow::Engine& engine) const {
  return flow::SparseMatrix::from_rows(engine, {pages(), pages()}, describe(offsets), describe(sources),
                                       describe(shares));
}

}  // namespace example
