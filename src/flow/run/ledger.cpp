#include "flow/run/ledger.hpp"

#include <map>

#include "flow/plan/hazards.hpp"

namespace headrace::flow {

std::vector<Resident> find_kept(const Plan& plan, const TaskGraph& graph, const Outcome& outcome) {
  struct Range {
    std::uint64_t end;
    ValueId value;
  };
  std::vector<std::map<std::uint64_t, Range>> tiers(plan.peaks.size());
  for (const auto& [value, place] : graph.residents)
    tiers[place.tier].emplace(place.offset, Range{place.offset + graph.size(value), value});
  for (CommandId id = 0; id < plan.commands.size(); ++id) {
    const Lane lane = plan.commands[id].lane();
    if (id >= outcome.begun[lane]) continue;
    const auto write = [&](Place place, std::uint64_t size, ValueId value) {
      std::map<std::uint64_t, Range>& ranges = tiers[place.tier];
      ranges.erase(first_ending_after(ranges, place.offset), ranges.lower_bound(place.offset + size));
      if (id < outcome.ended[lane] && value != kNone && graph.values[value].kept)
        ranges.emplace(place.offset, Range{place.offset + size, value});
    };
    for_each_range(
        plan, graph, plan.commands[id], [](Place /*place*/, ValueId /*value*/) {}, write);
  }

  std::vector<Resident> residents;
  for (std::size_t tier = 0; tier < tiers.size(); ++tier) {
    // A value that was evicted and came back may be in one tier twice.
    std::vector<bool> seen(graph.values.size());
    for (const auto& [offset, range] : tiers[tier]) {
      if (!seen[range.value]) residents.push_back({range.value, {static_cast<Tier>(tier), offset}});
      seen[range.value] = true;
    }
  }
  return residents;
}

}  // namespace headrace::flow
