#include "flow/lower/builder.hpp"

#include <algorithm>

namespace headrace::flow {

ValueId Builder::add_tiles(const Grid& grid, std::uint32_t element_size, Access origin) {
  graph().expect_values(grid.count());
  const ValueId first = graph().values.size();
  for (std::uint32_t number = 0; number < grid.count(); ++number) {
    graph().add_value({.bytes = volume(grid.box(grid.position(number)).size) * element_size, .origin = origin});
  }
  return first;
}

Stage Builder::stage_over(ItemId id, const char* name) const {
  Stage stage{.name = name};
  std::copy(item(id).axes.begin(), item(id).axes.end(), stage.axes.begin());
  std::copy(item(id).grid.counts().begin(), item(id).grid.counts().end(), stage.counts.begin());
  return stage;
}

void Builder::begin(const Stage& stage, Operation operation) { begun_.emplace(stage, std::move(operation)); }

void Builder::add(const Task& task, std::span<const ValueId> inputs, std::span<const ValueId> outputs) {
  if (begun_) {
    graph().add_stage(begun_->first);
    job_.operations.push_back(std::move(begun_->second));
    begun_.reset();
  }
  graph().add_task(task, inputs, outputs);
}

void Builder::add(const Size& at, std::span<const ValueId> inputs, ValueId output, Task task) {
  std::copy(at.begin(), at.end(), task.at.begin());
  add(task, inputs, {&output, output != kNone ? 1U : 0U});
}

void Builder::add_step(const Size& at, std::vector<ValueId> inputs, ValueId& so_far, ValueId output,
                       std::uint64_t bytes, Task task) {
  task.in_place = so_far != kNone;
  if (task.in_place) inputs.push_back(so_far);
  so_far = output != kNone ? output : graph().add_value({bytes});
  add(at, inputs, so_far, task);
}

}  // namespace headrace::flow
