// PTask's schedulers (Rossbach et al., SOSP 2011). A task's loads start once it is ready, and eviction is LRU.

#include <queue>
#include <tuple>

#include <fmt/core.h>

#include "flow/plan/schedulers.hpp"
#include "headrace/text.hpp"

namespace headrace::flow {
namespace {

// The one that holds the most of the input, or else the first to be free. A trifle that all tasks share does not count.
std::size_t choose_device(const Placer& placer, const TaskGraph& graph, TaskId task, bool data_aware) {
  std::uint64_t input_bytes = 0;
  for (const ValueId input : graph.inputs(task)) input_bytes += graph.values[input].bytes;
  const auto key = [&](std::size_t device) {
    const std::uint64_t missing = data_aware ? placer.missing_bytes(task, device) : input_bytes;
    return std::tuple(!placer.fits(task, device), 8 * missing <= 7 * input_bytes ? missing : input_bytes,
                      placer.free_at(device));
  };
  std::size_t best = 0;
  for (std::size_t device = 1; device < placer.devices(); ++device) best = key(device) < key(best) ? device : best;
  return best;
}

void schedule(Placer& placer, const Contest& contest, const TaskGraph& graph, bool data_aware) {
  using Ready = std::tuple<double, TaskId, TaskId>;  // Since when, which, and after which producer.
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
  std::vector<std::uint32_t> waiting = graph.count_producers();
  const auto admit = [&](TaskId task) {
    if (graph.delivers(task)) return placer.deliver(task);
    TaskId last = kNone;
    for (const ValueId input : graph.inputs(task)) {
      const TaskId producer = graph.values[input].producer;
      if (producer != kNone && (last == kNone || placer.end_of(producer) > placer.end_of(last))) last = producer;
    }
    ready.emplace(last == kNone ? 0 : placer.end_of(last), task, last);
  };
  for (TaskId task = 0; task < graph.tasks.size(); ++task) {
    if (waiting[task] == 0) admit(task);
  }
  while (!ready.empty() && !contest.lost(placer)) {
    const auto [since, task, producer] = ready.top();
    ready.pop();
    placer.place(task, choose_device(placer, graph, task, data_aware), producer);
    for (const ValueId output : graph.outputs(task)) {
      for (const TaskId consumer : graph.consumers(output)) {
        if (--waiting[consumer] == 0) admit(consumer);
      }
    }
  }
}

}  // namespace

void enter_fifo(Contest& contest, const TaskGraph& graph, const Machine& machine, bool data_aware) {
  for (const std::uint64_t reserve : {4 * graph.largest_value, machine.least_capacity() / 4, std::uint64_t{0}}) {
    contest.enter(
        reserve, nullptr, [&](Placer& placer) { schedule(placer, contest, graph, data_aware); },
        [&] { return fmt::format("as they become ready, with {} kept clear", format_size(reserve)); });
    if (contest.exhausted()) return;
  }
}

}  // namespace headrace::flow
