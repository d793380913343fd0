#include "flow/plan/passes.hpp"

#include <algorithm>

namespace headrace::flow {
namespace {

using Pattern = Stage::Pattern;

// Each stencil of a pass holds two layers of tiles, across its outermost axis.
std::uint64_t bytes_held(const TaskGraph& graph, const Stage& stage) {
  if (stage.pattern != Pattern::stencil) return 0;
  const auto outermost = std::min_element(stage.axes.begin(), stage.axes.end()) - stage.axes.begin();
  return 2 * bytes_swept(graph, stage) / stage.counts[outermost];
}

}  // namespace

std::uint64_t bytes_swept(const TaskGraph& graph, const Stage& stage) {
  std::uint64_t largest = 0;
  for (const ValueId operand : graph.operands_of(stage.first)) largest = std::max(largest, graph.size(operand));
  return largest * (stage.end - stage.first);
}

Passes::Passes(const TaskGraph& graph, const Recipe& recipe) : of_stage(graph.stages.size()) {
  std::vector<std::uint64_t> band(graph.stages.size());
  std::vector<bool> leads(graph.stages.size());
  for (StageId id = 0; id < graph.stages.size(); ++id) {
    const Stage& stage = graph.stages[id];
    std::uint32_t& pass = of_stage[id];
    const auto pass_after = [&](StageId supplier) {
      const bool ends_pass = graph.stages[supplier].barrier && stage.pattern != Pattern::delivery;
      return of_stage[supplier] + (ends_pass ? 1 : 0);
    };
    const std::vector<StageId>& suppliers = graph.suppliers[id];
    for (const StageId supplier : suppliers) pass = std::max(pass, pass_after(supplier));
    if (stage.succeeds) pass = std::max(pass, of_stage[id - 1]);
    for (const StageId supplier : suppliers) {
      if (of_stage[supplier] == pass) band[id] = std::max(band[id], band[supplier]);
    }
    const std::uint64_t held = bytes_held(graph, stage);
    const bool overflows = held != 0 && band[id] != 0 && recipe.band_bytes != 0 && band[id] + held > recipe.band_bytes;
    for (const StageId supplier : suppliers) leads[supplier] = leads[supplier] || overflows || stage.succeeds;
    if (overflows || stage.gathers || stage.pattern == Pattern::product) {
      ++pass;
      band[id] = 0;
    }
    band[id] += held;
    if (stage.eager || recipe.hasty) leads[id] = true;
    if (all.size() <= pass) all.resize(pass + 1);
  }

  std::vector<std::uint64_t> longest(all.size());
  std::vector<bool> forwards(all.size());
  for (StageId id = 0; id < graph.stages.size(); ++id) {
    const Stage& stage = graph.stages[id];
    if (stage.pattern == Pattern::chain || stage.pattern == Pattern::product) forwards[of_stage[id]] = true;
    if (!leads[id] || stage.pattern == Pattern::tree) continue;
    all[of_stage[id]].leaders.push_back(id);
    longest[of_stage[id]] = std::max(longest[of_stage[id]], bytes_swept(graph, stage));
  }
  bool backwards = recipe.backwards_first;
  for (std::size_t pass = 0; pass < all.size(); ++pass) {
    backwards = all[pass].backwards = backwards && !forwards[pass];
    if (longest[pass] > recipe.turning_bytes) backwards = !backwards;
  }
}

}  // namespace headrace::flow
