#include "flow/plan/orders.hpp"

#include <algorithm>
#include <tuple>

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

// Tasks of any stage that work on the same tiles get keys that are close.
std::array<std::uint64_t, 4> sweep_key(const Stage& stage, const Position& at, bool backwards) {
  std::array<std::uint64_t, 4> key{};
  std::size_t count = 0;
  for (std::size_t axis = 0; axis < at.size(); ++axis) {
    if (stage.axes[axis] == kNone) continue;
    const std::uint32_t index = backwards ? stage.counts[axis] - 1 - at[axis] : at[axis];
    std::size_t slot = count++;
    const std::uint64_t part = (std::uint64_t{stage.axes[axis]} + 1) << 32 | index;
    for (; slot > 0 && key[slot - 1] > part; --slot) key[slot] = key[slot - 1];
    key[slot] = part;
  }
  return key;
}

struct Blocks {
  std::uint64_t down;
  std::uint64_t across;
};

// A block of result tiles stays in memory while the operands stream past. This gives the fewest of those.
Blocks count_blocks(const TaskGraph& graph, const Stage& stage, std::uint64_t bytes, std::uint64_t terms) {
  const std::uint64_t left = terms * graph.size(graph.inputs(stage.first)[0]);
  const std::uint64_t right = terms * graph.size(graph.inputs(stage.first)[1]);
  const std::uint64_t result = graph.size(graph.outputs(stage.first)[0]);
  const std::uint64_t all_rows = stage.counts[1];
  const std::uint64_t all_columns = stage.counts[2];
  Blocks best{all_rows, all_columns};
  double least = std::numeric_limits<double>::infinity();
  for (std::uint64_t columns = 1; columns <= all_columns && columns * (right + result) + left <= bytes; ++columns) {
    const std::uint64_t down = divide_up(all_rows, (bytes - columns * right - left) / (columns * result));
    const std::uint64_t across = divide_up(all_columns, columns);
    const double traffic =
        static_cast<double>(across * all_rows) * left + static_cast<double>(down * all_columns) * right;
    if (traffic >= least) continue;
    least = traffic;
    best = {down, across};
  }
  return best;
}

void walk_in_blocks(Walk& walk, const TaskGraph& graph, const Stage& stage, const Recipe& recipe) {
  const auto [batches, rows, columns, depth] = stage.counts;
  const std::uint32_t terms = std::min(recipe.terms, depth);
  const auto [down, across] = count_blocks(graph, stage, recipe.block_bytes, terms);
  for (std::uint64_t block = 0; block < batches * down * across; ++block) {
    const std::uint64_t batch = block / across / down;
    const std::uint64_t y = block / across % down;
    const std::uint64_t x = y % 2 == 0 ? block % across : across - 1 - block % across;
    // A term pulls in those before it.
    for (std::uint32_t k = (depth - 1) % terms; k < depth; k += terms) {
      // The last blocks, whose last tiles may be short, have the most.
      for (std::uint64_t row = y * rows / down; row < (y + 1) * rows / down; ++row) {
        for (std::uint64_t column = x * columns / across; column < (x + 1) * columns / across; ++column) {
          walk.visit(stage.first + ((batch * rows + row) * columns + column) * depth + k);
        }
      }
    }
  }
}

std::vector<TaskId> sweep(const TaskGraph& graph, const Recipe& recipe) {
  const Passes passes(graph, recipe);
  Walk walk(graph, &passes);
  std::vector<std::pair<std::array<std::uint64_t, 4>, TaskId>> keyed;
  for (std::uint32_t index = 0; index < passes.all.size(); ++index) {
    const Passes::Pass& pass = passes.all[index];
    walk.set_pass(index, pass.backwards);
    keyed.clear();
    for (const StageId id : pass.leaders) {
      const Stage& stage = graph.stages[id];
      if (stage.pattern == Pattern::product && recipe.block_bytes != 0) {
        walk_in_blocks(walk, graph, stage, recipe);
        continue;
      }
      for (TaskId task = stage.first; task < stage.end; ++task) {
        keyed.emplace_back(sweep_key(stage, graph.tasks[task].at, pass.backwards), task);
      }
    }
    std::sort(keyed.begin(), keyed.end());
    for (const auto& [key, task] : keyed) walk.visit(task);
  }
  return walk.finish();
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

std::vector<TaskId> make_order(const TaskGraph& graph, const Recipe& recipe) {
  if (recipe.kind == Recipe::Kind::sweep) return sweep(graph, recipe);
  return recipe.kind == Recipe::Kind::depth_first ? depth_first(graph) : as_submitted(graph, recipe);
}

}  // namespace headrace::flow
