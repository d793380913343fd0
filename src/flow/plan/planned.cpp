// Order and eviction are chosen together: each order is simulated with eviction by furthest next use.

#include <algorithm>

#include "flow/plan/orders.hpp"
#include "flow/plan/schedulers.hpp"

namespace headrace::flow {
namespace {

using Pattern = Stage::Pattern;

struct Candidate {
  Recipe recipe;
  std::uint64_t reserve;
};

// The likeliest first.
std::vector<Candidate> list_candidates(const TaskGraph& graph, const Machine& machine) {
  const std::uint64_t memory = machine.least_capacity();
  const auto count = [&](Pattern pattern) {
    return std::count_if(graph.stages.begin(), graph.stages.end(),
                         [&](const Stage& stage) { return stage.pattern == pattern; });
  };
  const std::uint64_t tile = graph.largest_value;
  const std::uint64_t usual_reserve = std::min(4 * tile, memory / 4);
  std::vector<Candidate> candidates;
  const auto add = [&](Recipe recipe, std::uint64_t reserve) {
    const std::uint64_t room = memory - reserve;
    recipe.turning_bytes = memory / 4;
    recipe.band_bytes = recipe.band_bytes != 0 ? recipe.band_bytes : room - std::min(room / 2, 4 * tile);
    recipe.block_bytes = recipe.block_bytes != 0 ? recipe.block_bytes : room;
    candidates.push_back({recipe, reserve});
  };
  add({}, usual_reserve);
  if (machine.processors.size() > 1) add({.shared_out = false}, usual_reserve);
  if (!graph.residents.empty()) add({.backwards_first = true}, usual_reserve);
  if (count(Pattern::product) != 0) {
    // A block may count on more memory than there is, since the tiles at its edges are smaller.
    for (const std::uint32_t terms : {1, 2, 3, 5}) {
      for (const std::uint64_t sixteenths : {18, 15, 22, 12}) {
        add({.block_bytes = memory / 16 * sixteenths, .terms = terms},
            sixteenths < 15 ? usual_reserve : usual_reserve / 2);
      }
    }
    candidates.push_back(candidates.front());
    candidates.back().recipe.block_bytes = 0;
  }
  if (count(Pattern::stencil) > 1) {
    for (const std::uint64_t band : {memory / 2, 2 * memory}) add({.band_bytes = band}, usual_reserve);
  }
  add({.hasty = true}, usual_reserve);
  add({.kind = Recipe::Kind::depth_first}, usual_reserve);
  add({}, memory / 8);
  add({.kind = Recipe::Kind::submitted}, usual_reserve);
  if (memory < 32 * tile) add({}, 0);
  return candidates;
}

// Its owner, or else where it would end soonest, counting against each device the bytes that it would have to fetch.
std::size_t choose_device(const Placer& placer, const Machine& machine, TaskId task, std::uint32_t owner) {
  if (owner != kNone && placer.fits(task, owner)) return owner;
  std::size_t best = 0;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t device = 0; placer.devices() > 1 && device < placer.devices(); ++device) {
    if (!placer.fits(task, device)) continue;
    const double fetching = placer.missing_bytes(task, device) / machine.processors[device].upload_rate;
    if (const double cost = placer.would_end(task, device) + 4 * fetching; cost < least) {
      least = cost;
      best = device;
    }
  }
  return best;
}

// No order costs less.
double least_cost(const TaskGraph& graph, const Machine& machine) {
  const Processor& processor = machine.processors.front();
  double computing = 0;
  std::uint64_t delivered = 0;
  for (TaskId task = 0; task < graph.tasks.size(); ++task) {
    if (graph.delivers(task)) {
      delivered += graph.values[graph.inputs(task).front()].bytes;
    } else {
      computing += processor.task_seconds(graph, task);
    }
  }
  const double uploading = (graph.least_bytes - std::min(graph.least_bytes, delivered)) / processor.upload_rate;
  return std::max({computing, uploading, graph.least_bytes / processor.duplex_rate}) / machine.processors.size() +
         Placer::cost_of_bytes(graph.least_bytes, processor);
}

}  // namespace

void enter_planned(Contest& contest, const TaskGraph& graph, const Machine& machine) {
  const double good_enough = 1.03 * least_cost(graph, machine);
  std::vector<std::uint64_t> capacities(machine.processors.size());
  std::transform(machine.processors.begin(), machine.processors.end(), capacities.begin(),
                 [](const Processor& each) { return each.capacity; });
  const Shares shares(capacities);
  contest.favour_thrift();
  for (const Candidate& candidate : list_candidates(graph, machine)) {
    const Order order = make_order(graph, candidate.recipe, shares);
    const Foresight foresight(graph, order.tasks);
    const auto schedule = [&](Placer& placer) {
      for (auto task = order.tasks.begin(); task != order.tasks.end() && !contest.lost(placer); ++task) {
        const std::uint32_t owner = order.owners.empty() ? kNone : order.owners[*task];
        graph.delivers(*task) ? placer.deliver(*task)
                              : placer.place(*task, choose_device(placer, machine, *task, owner));
      }
    };
    contest.enter(candidate.reserve, &foresight, schedule, [&] { return candidate.recipe.describe(graph); });
    if (contest.cost() <= good_enough || contest.exhausted()) return;
  }
}

}  // namespace headrace::flow
