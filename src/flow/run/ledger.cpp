#include "flow/run/ledger.hpp"

#include <map>

#include "flow/packing.hpp"
#include "flow/plan/hazards.hpp"

namespace headrace::flow {
namespace {

std::vector<Resident> find_kept(const Plan& plan, const TaskGraph& graph, const Outcome& outcome) {
  struct Range {
    std::uint64_t end;
    ValueId value;
  };
  std::vector<std::map<std::uint64_t, Range>> tiers(plan.peaks.size());
  for (const auto& [value, place, rank] : plan.residents)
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

}  // namespace

std::vector<std::shared_ptr<Kept>> Ledger::list() {
  std::vector<std::shared_ptr<Kept>> all;
  for (const std::weak_ptr<Kept>& each : kept_) {
    if (std::shared_ptr<Kept> kept = each.lock()) all.push_back(std::move(kept));
  }
  kept_.assign(all.begin(), all.end());
  return all;
}

std::vector<std::shared_ptr<Kept>> Ledger::list_common(Ranks& ranks) {
  std::vector<std::shared_ptr<Kept>> all = list();
  if (ranks.size() == 1) return all;
  std::vector<std::uint64_t> own(all.size());
  std::transform(all.begin(), all.end(), own.begin(), [](const std::shared_ptr<Kept>& kept) { return kept->number; });
  for (const Bytes& each : ranks.agree("kept", [&] { return pack(own); })) {
    const auto numbers = unpack<std::vector<std::uint64_t>>(each);
    std::erase_if(all, [&](const std::shared_ptr<Kept>& kept) {
      return !std::binary_search(numbers.begin(), numbers.end(), kept->number);
    });
  }
  kept_.assign(all.begin(), all.end());
  return all;
}

std::vector<std::uint64_t> Ledger::ends(std::size_t devices) {
  std::vector<std::uint64_t> ends(tier_of(devices));
  for (const std::shared_ptr<Kept>& kept : list()) {
    for (std::uint32_t tile = 0; tile < kept->copies.size(); ++tile) {
      const std::uint64_t size = footprint(volume(kept->grid.box(kept->grid.position(tile)).size) * kept->element_size);
      for (const auto& [tier, offset] : kept->copies[tile]) ends[tier] = std::max(ends[tier], offset + size);
    }
  }
  return ends;
}

void Ledger::record(const Job& job, const Plan& plan, const Outcome& outcome,
                    const std::set<const Endpoint*>& changed) {
  if (job.keepings.empty()) return;
  std::vector<std::vector<Place>> copies(job.graph.values.size());
  for (const Resident& found : find_kept(plan, job.graph, outcome)) copies[found.value].push_back(found.place);
  for (const Keeping& keeping : job.keepings) {
    if (!keeping.before && outcome.failure) continue;
    const std::shared_ptr<Kept> kept = keeping.before ? keeping.before : std::make_shared<Kept>(keeping.after);
    kept->grid = keeping.after.grid;
    const auto first = std::make_move_iterator(copies.begin() + keeping.first);
    kept->copies.assign(first, first + kept->grid.count());
    // Its tiles may be a mix of the old and the new. Without them, every later use fails.
    if (changed.contains(kept->origin.get())) kept->copies.assign(kept->grid.count(), {});
    if (keeping.before) continue;
    kept->number = ++last_number_;
    kept_.push_back(kept);
    std::get<Keep>(keeping.node->what).kept = kept;
    keeping.node->inputs.clear();
  }
}

}  // namespace headrace::flow
