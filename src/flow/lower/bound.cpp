#include "flow/lower/bound.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace headrace::flow {
namespace {

// Each input that a kernel reads comes in once, unless it is there, and each result goes out once.
std::uint64_t once_each(const TaskGraph& graph, std::uint64_t& resident_bytes) {
  std::vector<bool> resident(graph.values.size());
  for (const auto& [value, place, rank] : graph.residents)
    resident[value] = resident[value] || place.tier >= kFirstDevice;
  std::uint64_t bytes = 0;
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    const std::span<const TaskId> consumers = graph.consumers(value);
    const bool computed = graph.values[value].producer != kNone;
    const bool crosses =
        std::any_of(consumers.begin(), consumers.end(), [&](TaskId task) { return graph.delivers(task) == computed; });
    if (crosses) (resident[value] ? resident_bytes : bytes) += graph.values[value].bytes;
  }
  return bytes;
}

// How often an input is read in full, each time after all of the time before. That holds where an array of one tile
// lies between the two.
std::uint64_t count_passes(const Items& items, ItemId input) {
  struct Count {
    std::uint64_t ended = 0;
    std::uint64_t begun = 0;
  };
  std::vector<Count> counts(items.all.size());
  std::uint64_t most = 0;
  for (ItemId id = input + 1; id < items.all.size(); ++id) {
    const Item& item = items.all[id];
    // These need neither read all of an input, nor wait for all that comes before them.
    const bool slices = item.node->as<Recut>() != nullptr && !item.repeats_input();
    if (slices || item.node->as<Blockwise>() != nullptr || item.node->as<Sorted>() != nullptr) continue;
    Count& count = counts[id];
    bool reads = false;
    for (const ItemId& operand : item.inputs) {
      count = {std::max(count.ended, counts[operand].ended), std::max(count.begun, counts[operand].begun)};
      const bool in_part = item.node->as<SparseProduct>() != nullptr && &operand == item.inputs.data();
      reads = reads || (items.origin(operand) == input && !item.repeats_input() && !in_part);
    }
    if (reads) count.begun = std::max(count.begun, count.ended + 1);
    if (item.grid.count() == 1) count.ended = count.begun;
    most = std::max(most, count.begun);
  }
  return most;
}

// By input: its bytes. But the arrays of a sparse matrix are read together, and all count as its columns.
std::vector<std::uint64_t> weigh_inputs(const Items& items) {
  std::vector<std::uint64_t> bytes(items.all.size());
  for (ItemId id = 0; id < bytes.size(); ++id) bytes[id] = items.all[id].is_leaf() ? items.all[id].node->bytes() : 0;
  for (const Item& item : items.all) {
    if (item.node->as<SparseProduct>() == nullptr) continue;
    std::uint64_t together = 0;
    for (const ItemId input : std::span(item.inputs).subspan(1))
      together += std::exchange(bytes[items.origin(input)], 0);
    bytes[items.origin(item.inputs[2])] = together;
  }
  return bytes;
}

// 2mnk / sqrt(M) elements. Operands that are computed, or are the same, could make do with less.
double product_traffic(const Items& items, ItemId id, std::uint64_t memory) {
  const Item& item = items.all[id];
  const Item& left = items.all[items.origin(item.inputs[0])];
  const Item& right = items.all[items.origin(item.inputs[1])];
  if (!left.is_leaf() || !right.is_leaf() || &left == &right) return 0;
  const double element_size = size_of(left.node->type);
  const double depth = items.all[item.inputs[0]].node->extent[item.node->as<Product>()->left_transposed ? 1 : 2];
  const double bytes = 2 * depth * volume(item.node->extent) / std::sqrt(memory / element_size) * element_size;
  const bool delivered = std::any_of(items.of_outputs.begin(), items.of_outputs.end(), [&](ItemId output) {
    return items.origin(output) == id && items.all[output].node->as<Keep>() == nullptr;
  });
  // The formula counts the result, which otherwise need never cross, and takes no account of memory at the start and
  // end.
  return delivered ? bytes : bytes - item.node->bytes() - 2.0 * memory;
}

}  // namespace

std::uint64_t least_traffic(const Job& job, const Machine& machine) {
  std::uint64_t memory = 0;
  for (const Processor& processor : machine.processors) memory += processor.capacity;
  std::uint64_t resident = 0;
  std::uint64_t bytes = once_each(job.graph, resident);
  double of_product = 0;
  const std::vector<std::uint64_t> weights = weigh_inputs(job.items);
  for (ItemId id = 0; id < job.items.all.size(); ++id) {
    const Item& item = job.items.all[id];
    if (weights[id] > memory) {
      bytes += (std::max<std::uint64_t>(count_passes(job.items, id), 1) - 1) * (weights[id] - memory);
    }
    if (item.node->as<Product>() != nullptr && memory != 0)
      of_product = std::max(of_product, product_traffic(job.items, id, memory) - resident);
  }
  return std::max(bytes, static_cast<std::uint64_t>(of_product));
}

}  // namespace headrace::flow
