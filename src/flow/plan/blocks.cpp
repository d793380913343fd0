#include "flow/plan/blocks.hpp"

#include <algorithm>

namespace headrace::flow {
namespace {

struct Blocks {
  std::uint64_t down;
  std::uint64_t across;
};

Blocks count_blocks(const TaskGraph& graph, const Stage& stage, std::uint64_t rows, std::uint64_t columns,
                    std::uint64_t bytes, std::uint64_t terms) {
  const std::uint64_t left = terms * graph.size(graph.inputs(stage.first)[0]);
  const std::uint64_t right = terms * graph.size(graph.inputs(stage.first)[1]);
  const std::uint64_t result = graph.size(graph.outputs(stage.first)[0]);
  Blocks best{rows, columns};
  double least = std::numeric_limits<double>::infinity();
  for (std::uint64_t width = 1; width <= columns && width * (right + result) + left <= bytes; ++width) {
    const Blocks blocks{divide_up(rows, (bytes - width * right - left) / (width * result)), divide_up(columns, width)};
    const double traffic =
        static_cast<double>(blocks.across * rows) * left + static_cast<double>(blocks.down * columns) * right;
    if (traffic >= least) continue;
    least = traffic;
    best = blocks;
  }
  return best;
}

// The last parts, whose last tiles may be short, have the most.
Shares::Range part_of(Shares::Range whole, std::uint64_t index, std::uint64_t parts) {
  const auto border = [&](std::uint64_t at) {
    return static_cast<std::uint32_t>(whole.first + at * (whole.end - whole.first) / parts);
  };
  return {border(index), border(index + 1)};
}

}  // namespace

std::vector<TaskId> list_in_blocks(const TaskGraph& graph, const Stage& stage, Shares::Range rows,
                                   Shares::Range columns, const Recipe& recipe) {
  const auto [batches, all_rows, all_columns, depth] = stage.counts;
  const std::uint32_t terms = std::min(recipe.terms, depth);
  const auto [down, across] =
      count_blocks(graph, stage, rows.end - rows.first, columns.end - columns.first, recipe.block_bytes, terms);
  std::vector<TaskId> tasks;
  for (std::uint64_t block = 0; block < batches * down * across; ++block) {
    const std::uint64_t batch = block / across / down;
    const std::uint64_t y = block / across % down;
    const Shares::Range high = part_of(rows, y, down);
    const Shares::Range wide = part_of(columns, y % 2 == 0 ? block % across : across - 1 - block % across, across);
    for (std::uint32_t first = 0, end = (depth - 1) % terms + 1; first < depth; first = end, end += terms) {
      for (std::uint64_t row = high.first; row < high.end; ++row) {
        for (std::uint64_t column = wide.first; column < wide.end; ++column) {
          for (std::uint32_t k = first; k < end; ++k)
            tasks.push_back(stage.first + ((batch * all_rows + row) * all_columns + column) * depth + k);
        }
      }
    }
  }
  return tasks;
}

}  // namespace headrace::flow
