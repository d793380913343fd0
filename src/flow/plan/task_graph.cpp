#include "flow/plan/task_graph.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"

namespace headrace::flow {
namespace {

void check_count(std::size_t count, std::size_t most) {
  if (count < most) return;
  fail(Errc::unsupported, "the job has over {} tasks or tiles; give it more memory or larger tiles, or run it in parts",
       most);
}

}  // namespace

void TaskGraph::expect_values(std::uint64_t more) const { check_count(values.size() + more, most_tasks); }

ValueId TaskGraph::add_value(const Value& value) {
  expect_values(1);
  values.push_back(value);
  return values.size() - 1;
}

StageId TaskGraph::add_stage(Stage stage) {
  stage.first = stage.end = tasks.size();
  stages.push_back(stage);
  return stages.size() - 1;
}

void TaskGraph::add_task(Task task, std::span<const ValueId> inputs, std::span<const ValueId> outputs) {
  check_count(tasks.size(), most_tasks);
  task.stage = stages.size() - 1;
  task.first_operand = operands.size();
  task.inputs = inputs.size();
  task.outputs = outputs.size();
  task.scratch = footprint(task.scratch);
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  operands.insert(operands.end(), outputs.begin(), outputs.end());
  for (const ValueId output : outputs) values[output].producer = tasks.size();
  tasks.push_back(task);
  stages.back().end = tasks.size();
}

void TaskGraph::link() {
  first_consumer.assign(values.size() + 1, 0);
  suppliers.assign(stages.size(), {});
  std::vector<StageId> last_reader(stages.size(), kNone);
  for (TaskId task = 0; task < tasks.size(); ++task) {
    const StageId own = tasks[task].stage;
    for (const ValueId input : inputs(task)) {
      ++first_consumer[input + 1];
      const StageId supplier = values[input].producer != kNone ? tasks[values[input].producer].stage : own;
      if (supplier != own && std::exchange(last_reader[supplier], own) != own) suppliers[own].push_back(supplier);
    }
    for (const ValueId operand : operands_of(task)) largest_value = std::max(largest_value, size(operand));
  }
  std::partial_sum(first_consumer.begin(), first_consumer.end(), first_consumer.begin());
  all_consumers.resize(first_consumer.back());
  std::vector<std::uint32_t> next = first_consumer;
  for (TaskId task = 0; task < tasks.size(); ++task) {
    for (const ValueId input : inputs(task)) all_consumers[next[input]++] = task;
  }
}

std::uint64_t TaskGraph::working_set(TaskId task) const {
  const std::span<const ValueId> all = operands_of(task);
  std::uint64_t bytes = tasks[task].scratch;
  for (auto each = all.begin(); each != all.end(); ++each) {
    if (std::find(all.begin(), each, *each) == each) bytes += size(*each);
  }
  return tasks[task].in_place ? bytes - size(outputs(task).front()) : bytes;
}

std::vector<std::uint32_t> TaskGraph::count_producers() const {
  std::vector<std::uint32_t> counts(tasks.size());
  for (TaskId task = 0; task < tasks.size(); ++task) {
    for (const ValueId input : inputs(task)) counts[task] += values[input].producer != kNone ? 1 : 0;
  }
  return counts;
}

}  // namespace headrace::flow
