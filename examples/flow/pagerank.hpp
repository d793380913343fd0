#pragma once

#include <headrace/flow_sparse.hpp>

#include "workload.hpp"

namespace example {

// Row i lists the pages that link to page i, each with the share of its rank that it passes along that link.
struct Web {
  // A few pages have very many links to them, and the links come from anywhere.
  Web(std::uint64_t bytes, std::uint32_t links_per_page);

  [[nodiscard]] std::uint64_t pages() const { return offsets.size() - 1; }
  [[nodiscard]] headrace::flow::SparseMatrix in(const headrace::flow::Engine& engine) const;

  std::vector<std::uint64_t> offsets;
  std::vector<std::uint32_t> sources;
  std::vector<float> shares;
};

inline constexpr int kPageRankSteps = 10;

// By power iteration, one run for each step.
Array rank_pages(const headrace::flow::Engine& engine, const headrace::flow::SparseMatrix& links, const Run& run);
// Whether that is what plain loops give.
bool check_ranks(const Web& web, const std::vector<float>& ranks);

}  // namespace example
