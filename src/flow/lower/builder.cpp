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

void Builder::begin(const Stage& stage, Operation operation) {
  graph().add_stage(stage);
  job_.operations.push_back(std::move(operation));
}

void Builder::add(const Size& at, std::span<const ValueId> inputs, ValueId output, Task task) {
  std::copy(at.begin(), at.end(), task.at.begin());
  graph().add_task(task, inputs, {&output, output != kNone ? 1U : 0U});
}

}  // namespace headrace::flow
