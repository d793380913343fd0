#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "flow/kernels/kernels.hpp"
#include "flow/lower/items.hpp"
#include "flow/plan/machine.hpp"
#include "flow/sizing.hpp"

namespace headrace::flow {

// One task, with the addresses by which its kernels reach memory.
struct Call {
  Kernels& kernels;
  Position at;
  std::span<std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch;

  [[nodiscard]] Size tile() const { return {at[0], at[1], at[2]}; }
};

// What the tasks of a stage do.
struct Operation {
  std::function<void(const Call&)> run;
  // For a delivery.
  std::size_t output = 0;
  Grid grid;
};

// The values of an array are numbered as its tiles are.
struct Origin {
  ValueId first;
  Grid grid;
  std::shared_ptr<Endpoint> endpoint;
};

struct Keeping {
  ValueId first;
  Kept after;  // But for its copies.
  std::shared_ptr<Kept> before;
  NodePtr node;  // If it is new.
};

// Expressions as tasks: the graph for a scheduler, and beside it what the executor needs.
struct Job {
  explicit Job(Items items) : items(std::move(items)) {}

  // Readies the graph for a scheduler. It has only its own rank's residents until then.
  void settle(std::vector<Resident> residents, const Machine& machine);
  // Of a value that has one.
  [[nodiscard]] const Origin& origin_of(ValueId value) const;

  Items items;
  TaskGraph graph;
  std::vector<Operation> operations;  // By stage.
  std::vector<Origin> origins;        // In the order of their values.
  std::vector<Keeping> keepings;
  bool multiplies = false;
};

// Where an output goes.
struct Sink {
  Access access = Access::none;
  std::shared_ptr<Endpoint> endpoint = {};  // A plan needs none.
};

// `kept` is all that is, since it takes up memory even if it is not used.
Job lower(std::span<const Array> outputs, std::span<const Sink> sinks, const std::vector<std::shared_ptr<Kept>>& kept,
          const Machine& machine, const Sizing& sizing);

}  // namespace headrace::flow
