// Victream's scheduler (Suzuki et al., BDCAT 2017). Eviction is LRU.

#include <algorithm>
#include <deque>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "flow/plan/schedulers.hpp"

namespace headrace::flow {
namespace {

class Victream {
 public:
  Victream(Placer& placer, const TaskGraph& graph, const Machine& machine, double threshold, bool before_ready)
      : placer_(placer),
        graph_(graph),
        before_ready_(before_ready),
        unqueued_(graph.count_producers()),
        unfinished_(unqueued_),
        tasks_(graph.tasks.size()),
        memory_of_(graph.values.size()) {
    for (const Processor& processor : machine.processors) {
      units_.push_back({.threshold = static_cast<std::uint64_t>(threshold * processor.capacity),
                        .users = std::vector<std::uint32_t>(graph.values.size())});
    }
    placer.report_arrivals(&arrivals_);
    std::iota(memory_of_.begin(), memory_of_.end(), 0);
    for (TaskId task = 0; task < graph.tasks.size(); ++task) {
      if (graph.tasks[task].in_place) memory_of_[graph.outputs(task).front()] = memory_of_[graph.inputs(task).back()];
    }
  }

  void run(const Contest& contest) {
    for (TaskId task = 0; task < tasks_.size(); ++task) {
      if (unfinished_[task] == 0) graph_.delivers(task) ? placer_.deliver(task) : list(task, kEverywhere);
    }
    for (TaskId ended = kNone; !contest.lost(placer_);) {
      // One task for each device in turn, until none can take another.
      for (bool taken = true; std::exchange(taken, false);) {
        for (std::uint32_t device = 0; device < units_.size(); ++device) taken = take(device, ended) || taken;
      }
      if ((ended = finish_next()) == kNone) return;
    }
  }

 private:
  static constexpr std::uint32_t kEverywhere = kNone - 1;

  struct State {
    std::uint32_t listed_for = kNone;  // A device for its local list, or kEverywhere for the global one.
    std::uint32_t since = 0;
    std::uint32_t queued_on = kNone;
    bool finished = false;
  };

  // The bytes to swap in, whether it is on the global list, and since when. Some are out of date.
  using Entry = std::tuple<std::uint64_t, bool, std::uint32_t, TaskId>;

  struct Unit {
    std::uint64_t threshold;
    std::vector<std::uint32_t> users;  // By value: the queued tasks that lock it.
    std::uint64_t locked = 0;
    std::deque<TaskId> queued;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> entries;
  };

  [[nodiscard]] Entry entry(TaskId task, std::uint32_t device) const {
    return {placer_.missing_bytes(task, device), tasks_[task].listed_for == kEverywhere, tasks_[task].since, task};
  }

  void offer(TaskId task, std::uint32_t device) {
    const State& state = tasks_[task];
    if (state.queued_on != kNone || (state.listed_for != device && state.listed_for != kEverywhere)) return;
    if (placer_.fits(task, device)) units_[device].entries.push(entry(task, device));
  }

  void list(TaskId task, std::uint32_t where) {
    tasks_[task].listed_for = where;
    tasks_[task].since = listings_++;
    for (std::uint32_t device = 0; device < units_.size(); ++device) offer(task, device);
  }

  // To a device's local list, if all its unfinished producers are queued there.
  void list_early(TaskId task) {
    if (!before_ready_ || unqueued_[task] != 0 || tasks_[task].listed_for != kNone) return;
    std::uint32_t where = kNone;
    for (const ValueId input : graph_.inputs(task)) {
      const TaskId producer = graph_.values[input].producer;
      if (producer == kNone || tasks_[producer].finished) continue;
      if (where != kNone && where != tasks_[producer].queued_on) return;
      where = tasks_[producer].queued_on;
    }
    list(task, where);
  }

  // A value that has come can only make a task cheaper. One that has gone is noticed when the task's turn comes.
  void notice_arrivals() {
    for (const auto [value, device] : arrivals_) {
      for (const TaskId consumer : graph_.consumers(value)) offer(consumer, device);
    }
    arrivals_.clear();
  }

  bool take(std::uint32_t device, TaskId gate) {
    Unit& unit = units_[device];
    notice_arrivals();
    while (!unit.entries.empty() && (unit.queued.empty() || unit.locked < unit.threshold)) {
      const Entry best = unit.entries.top();
      unit.entries.pop();
      const TaskId task = std::get<3>(best);
      if (tasks_[task].queued_on != kNone) continue;
      if (entry(task, device) != best) {
        offer(task, device);
        continue;
      }
      queue(task, device, gate);
      return true;
    }
    return false;
  }

  void queue(TaskId task, std::uint32_t device, TaskId gate) {
    Unit& unit = units_[device];
    tasks_[task].queued_on = device;
    unit.queued.push_back(task);
    for (const ValueId value : graph_.operands_of(task)) {
      if (unit.users[memory_of_[value]]++ == 0) unit.locked += graph_.size(value);
    }
    placer_.place(task, device, gate);
    notice_arrivals();
    for_each_consumer(task, [&](TaskId consumer) {
      --unqueued_[consumer];
      graph_.delivers(consumer) ? placer_.deliver(consumer) : list_early(consumer);
    });
  }

  TaskId finish_next() {
    const auto end = [&](const Unit& unit) {
      return unit.queued.empty() ? std::numeric_limits<double>::infinity() : placer_.end_of(unit.queued.front());
    };
    Unit& unit =
        *std::min_element(units_.begin(), units_.end(), [&](const Unit& a, const Unit& b) { return end(a) < end(b); });
    if (unit.queued.empty()) return kNone;
    const TaskId task = unit.queued.front();
    unit.queued.pop_front();
    tasks_[task].finished = true;
    for (const ValueId value : graph_.operands_of(task)) {
      if (--unit.users[memory_of_[value]] == 0) unit.locked -= graph_.size(value);
    }
    for_each_consumer(task, [&](TaskId consumer) {
      if (graph_.delivers(consumer)) return;
      --unfinished_[consumer] == 0 ? list(consumer, kEverywhere) : list_early(consumer);
    });
    return task;
  }

  template <class Each>
  void for_each_consumer(TaskId task, const Each& each) {
    for (const ValueId output : graph_.outputs(task)) {
      for (const TaskId consumer : graph_.consumers(output)) each(consumer);
    }
  }

  Placer& placer_;
  const TaskGraph& graph_;
  const bool before_ready_;
  // For each task, the producers that are not yet so.
  std::vector<std::uint32_t> unqueued_;
  std::vector<std::uint32_t> unfinished_;
  std::vector<State> tasks_;
  std::vector<ValueId> memory_of_;  // The first of the values that take over from each other in place.
  std::vector<Unit> units_;
  std::vector<Placer::Arrival> arrivals_;
  std::uint32_t listings_ = 0;
};

}  // namespace

void enter_victream(Contest& contest, const TaskGraph& graph, const Machine& machine, bool before_ready) {
  for (const double threshold : {0.25, 0.125, 0.5, 0.0625, 0.75, 0.03125}) {
    const auto schedule = [&](Placer& placer) {
      Victream(placer, graph, machine, threshold, before_ready).run(contest);
    };
    contest.enter(4 * graph.largest_value, nullptr, schedule,
                  [&] { return fmt::format("by least swapping, loading up to {:.0f}% of memory", 100 * threshold); });
    if (contest.exhausted()) return;
  }
}

}  // namespace headrace::flow
