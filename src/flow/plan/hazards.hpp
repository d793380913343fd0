#pragma once

#include <cstdint>
#include <iterator>
#include <map>

#include "flow/plan/plan.hpp"

namespace headrace::flow {

// Calls read(place, value) and then write(place, size, value) for the memory that a command touches, the outside apart.
template <class Read, class Write>
void for_each_range(const Plan& plan, const TaskGraph& graph, const Command& command, const Read& read,
                    const Write& write) {
  if (!command.computes()) {
    if (command.from.tier != kOutside) read(command.from, command.value);
    if (command.to.tier != kOutside) write(command.to, graph.size(command.value), command.value);
    return;
  }
  const Task& task = graph.tasks[command.task];
  const std::uint64_t* offset = &plan.offsets[task.first_operand];
  for (const ValueId input : graph.inputs(command.task)) read(Place{command.to.tier, *offset++}, input);
  for (const ValueId output : graph.outputs(command.task))
    write(Place{command.to.tier, *offset++}, graph.size(output), output);
  if (task.scratch != 0) write(command.to, task.scratch, kNone);
}

// The first of some ranges, by their starts, that ends after `offset`.
template <class Range>
auto first_ending_after(std::map<std::uint64_t, Range>& ranges, std::uint64_t offset) {
  const auto found = ranges.lower_bound(offset);
  return found != ranges.begin() && std::prev(found)->second.end > offset ? std::prev(found) : found;
}

// Makes each command wait for those on other lanes whose memory it reads or overwrites.
void add_waits(Plan& plan, const TaskGraph& graph, std::size_t devices);

}  // namespace headrace::flow
