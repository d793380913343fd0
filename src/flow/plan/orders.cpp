#include "flow/plan/orders.hpp"

#include <algorithm>
#include <tuple>

#include "flow/plan/blocks.hpp"
#include "flow/plan/passes.hpp"

namespace headrace::flow {
namespace {

using Pattern = Stage::Pattern;

// Makes any sequence of wishes into a valid order. A task that is asked for pulls in all that it needs, and what it
// makes is pushed on to its consumers while it is at hand.
class Walk {
 public:
  Walk(const TaskGraph& graph, const Passes* passes)
      : graph_(graph), passes_(passes), waiting_(graph.count_producers()), done_(graph.tasks.size()) {
    order_.reserve(graph.tasks.size());
  }

  void set_pass(std::uint32_t pass, bool backwards) {
    pass_ = pass;
    backwards_ = backwards;
  }

  void visit(TaskId wanted) {
    for (pulled_.push_back({wanted, 0}); !pulled_.empty();) {
      auto& [task, next_input] = pulled_.back();
      const std::span<const ValueId> inputs = graph_.inputs(task);
      if (done_[task] != 0 || waiting_[task] == 0) {
        if (done_[task] == 0) emit(task);
        pulled_.pop_back();
        continue;
      }
      // A chain's own past comes first. Otherwise its whole length of operands would be made before any is used.
      const bool from_last =
          backwards_ || graph_.stage_of(task).pattern == Pattern::chain || graph_.tasks[task].in_place;
      const std::size_t input = next_input++;
      const TaskId producer = graph_.values[inputs[from_last ? inputs.size() - 1 - input : input]].producer;
      if (producer != kNone && done_[producer] == 0) pulled_.push_back({producer, 0});
    }
  }

  std::vector<TaskId> finish() {
    for (TaskId task = 0; task < done_.size(); ++task) {
      if (done_[task] == 0) visit(task);
    }
    return std::move(order_);
  }

 private:
  struct Pulled {
    TaskId task;
    std::uint32_t next_input;
  };

  void emit(TaskId first) {
    for (pushed_.push_back(first); !pushed_.empty();) {
      const TaskId task = pushed_.back();
      pushed_.pop_back();
      add(task);
      for (const ValueId output : graph_.outputs(task)) {
        for (const TaskId consumer : graph_.consumers(output)) {
          if (--waiting_[consumer] != 0) continue;
          if (graph_.delivers(consumer)) {
            add(consumer);
          } else if (follows_at_once(consumer, output)) {
            pushed_.push_back(consumer);
          }
        }
      }
    }
  }

  void add(TaskId task) {
    done_[task] = 1;
    order_.push_back(task);
  }

  [[nodiscard]] bool follows_at_once(TaskId consumer, ValueId made) const {
    const Pattern pattern = graph_.stage_of(consumer).pattern;
    if (pattern == Pattern::tree) return true;
    if (passes_ == nullptr || pattern == Pattern::chain || pattern == Pattern::product) return false;
    if (passes_->of_stage[graph_.tasks[consumer].stage] > pass_) return false;
    // A small value that is broadcast would set off all its consumers, out of turn.
    const std::span<const ValueId> inputs = graph_.inputs(consumer);
    return std::all_of(inputs.begin(), inputs.end(),
                       [&](ValueId input) { return graph_.size(input) <= 8 * graph_.size(made); });
  }

  const TaskGraph& graph_;
  const Passes* const passes_;
  std::vector<std::uint32_t> waiting_;
  std::vector<std::uint8_t> done_;
  std::vector<Pulled> pulled_;
  std::vector<TaskId> pushed_;
  std::vector<TaskId> order_;
  std::uint32_t pass_ = 0;
  bool backwards_ = false;
};

struct Keyed {
  std::array<std::uint64_t, 4> key;
  TaskId task;
  std::uint32_t owner;
};

// Tasks of any stage that work on the same tiles get keys that are close, and the same owner.
Keyed locate(const TaskGraph& graph, TaskId task, const Shares& shares, bool backwards) {
  const Stage& stage = graph.stage_of(task);
  std::array<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, 4> axes;
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    axes[axis] = {stage.axes[axis], graph.tasks[task].at[axis], stage.counts[axis]};
  std::sort(axes.begin(), axes.end());
  Keyed keyed{{}, task, kNone};
  for (std::size_t slot = 0; slot < axes.size() && std::get<0>(axes[slot]) != kNone; ++slot) {
    const auto [number, index, count] = axes[slot];
    const Shares::Turn turn = slot == 0 ? shares.turn(index, count, backwards)
                                        : Shares::Turn{keyed.owner, backwards ? count - 1 - index : index};
    keyed.key[slot] = (std::uint64_t{number} + 1) << 40 | turn.when;
    keyed.owner = turn.device;
  }
  return keyed;
}

// The devices' blocks in turns, a task at a time.
void walk_in_blocks(Walk& walk, const TaskGraph& graph, const Stage& stage, const Recipe& recipe, const Shares& shares,
                    std::vector<std::uint32_t>& owners) {
  const std::uint32_t columns = stage.counts[2];
  std::vector<double> work(stage.counts[1] * columns);
  for (std::size_t tile = 0; tile < work.size(); ++tile)
    work[tile] = graph.tasks[stage.first + tile * stage.counts[3]].flops;
  const std::vector<std::uint32_t> of_tile = shares.divide(work, columns);
  std::vector<std::pair<double, TaskId>> turns;
  for (std::uint32_t device = 0; device < shares.devices(); ++device) {
    Shares::Range high{kNone, 0};
    Shares::Range wide{kNone, 0};
    for (std::uint32_t tile = 0; tile < of_tile.size(); ++tile) {
      if (of_tile[tile] != device) continue;
      high = {std::min(high.first, tile / columns), tile / columns + 1};
      wide = {std::min(wide.first, tile % columns), std::max(wide.end, tile % columns + 1)};
    }
    if (high.end == 0) continue;
    std::vector<TaskId> tasks = list_in_blocks(graph, stage, high, wide, recipe);
    std::erase_if(tasks, [&](TaskId task) {
      return of_tile[graph.tasks[task].at[1] * columns + graph.tasks[task].at[2]] != device;
    });
    for (std::size_t at = 0; at < tasks.size(); ++at) {
      turns.emplace_back(static_cast<double>(at) / tasks.size(), tasks[at]);
      if (!owners.empty()) owners[tasks[at]] = device;
    }
  }
  if (shares.devices() > 1) std::sort(turns.begin(), turns.end());
  for (const auto& [when, task] : turns) walk.visit(task);
}

Order sweep(const TaskGraph& graph, const Recipe& recipe, const Shares& shares) {
  const Passes passes(graph, recipe);
  Walk walk(graph, &passes);
  std::vector<std::uint32_t> owners(shares.devices() > 1 ? graph.tasks.size() : 0);
  for (TaskId task = 0; task < owners.size(); ++task) owners[task] = locate(graph, task, shares, false).owner;
  std::vector<Keyed> keyed;
  for (std::uint32_t index = 0; index < passes.all.size(); ++index) {
    const Passes::Pass& pass = passes.all[index];
    walk.set_pass(index, pass.backwards);
    keyed.clear();
    for (const StageId id : pass.leaders) {
      const Stage& stage = graph.stages[id];
      if (stage.pattern == Pattern::product && recipe.block_bytes != 0) {
        walk_in_blocks(walk, graph, stage, recipe, shares, owners);
        continue;
      }
      for (TaskId task = stage.first; task < stage.end; ++task)
        keyed.push_back(locate(graph, task, shares, pass.backwards));
    }
    std::sort(keyed.begin(), keyed.end(),
              [](const Keyed& a, const Keyed& b) { return std::tie(a.key, a.task) < std::tie(b.key, b.task); });
    for (const Keyed& each : keyed) walk.visit(each.task);
  }
  // A step on one tile stays where that was made, as after a product.
  for (TaskId task = 0; task < owners.size(); ++task) {
    const Stage& stage = graph.stage_of(task);
    if (!stage.follows && (stage.pattern != Pattern::local || graph.tasks[task].inputs != 1)) continue;
    if (const TaskId producer = graph.values[graph.inputs(task).front()].producer; producer != kNone)
      owners[task] = owners[producer];
  }
  return {walk.finish(), std::move(owners)};
}

std::vector<TaskId> depth_first(const TaskGraph& graph) {
  Walk walk(graph, nullptr);
  for (TaskId task = 0; task < graph.tasks.size(); ++task) {
    const std::span<const ValueId> outputs = graph.outputs(task);
    if (outputs.empty() || graph.consumers(outputs.front()).empty()) walk.visit(task);
  }
  return walk.finish();
}

std::vector<TaskId> as_submitted(const TaskGraph& graph, const Recipe& recipe) {
  Walk walk(graph, nullptr);
  bool backwards = recipe.backwards_first;
  for (const Stage& stage : graph.stages) {
    if (stage.pattern == Pattern::chain || stage.pattern == Pattern::product) backwards = false;
    for (TaskId task = stage.first; task < stage.end; ++task) {
      walk.visit(backwards ? stage.first + stage.end - 1 - task : task);
    }
    if (stage.pattern != Pattern::delivery && bytes_swept(graph, stage) > recipe.turning_bytes) backwards = !backwards;
  }
  return walk.finish();
}

}  // namespace

std::string Recipe::describe(const TaskGraph& graph) const {
  if (kind == Kind::depth_first) return "depth first";
  if (kind == Kind::submitted) return "as submitted, reversing each pass";
  const auto has = [&](Pattern pattern) {
    return std::any_of(graph.stages.begin(), graph.stages.end(),
                       [&](const Stage& stage) { return stage.pattern == pattern; });
  };
  std::string text = "tile by tile";
  if (has(Pattern::stencil)) text += ", skewed in time";
  if (has(Pattern::product) && block_bytes != 0) text += ", blocked to the budget";
  const Passes passes(graph, *this);
  if (std::any_of(passes.all.begin(), passes.all.end(),
                  [](const Passes::Pass& pass) { return pass.backwards && !pass.leaders.empty(); })) {
    text += ", reversing each pass";
  }
  return text;
}

Order make_order(const TaskGraph& graph, const Recipe& recipe, const Shares& shares) {
  if (recipe.kind == Recipe::Kind::sweep) return sweep(graph, recipe, recipe.shared_out ? shares : Shares({1}));
  return {recipe.kind == Recipe::Kind::depth_first ? depth_first(graph) : as_submitted(graph, recipe)};
}

}  // namespace headrace::flow
