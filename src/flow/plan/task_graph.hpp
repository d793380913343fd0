#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "base/sizes.hpp"

// All that a scheduler knows of a job: sizes, dependencies and access patterns. Nothing here knows what a value holds.
namespace headrace::flow {

using ValueId = std::uint32_t;
using TaskId = std::uint32_t;
using StageId = std::uint32_t;
inline constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

// A memory. Each device is one, from kFirstDevice on.
using Tier = std::uint16_t;
inline constexpr Tier kOutside = 0;  // The caller's files and memory.
inline constexpr Tier kSpill = 1;
inline constexpr Tier kHost = 2;
inline constexpr Tier kFirstDevice = 3;

struct Place {
  Tier tier = kOutside;
  std::uint64_t offset = 0;
};

// Kernels may touch a value's whole footprint.
inline constexpr std::uint64_t kAlignment = 256;
constexpr std::uint64_t footprint(std::uint64_t bytes) { return round_up(bytes, kAlignment); }

// How an input or output of the job is reached. Only `direct` bypasses the host tier.
enum class Access : std::uint8_t { none, direct, memory, file };

// One partition. It never changes once it is made.
struct Value {
  std::uint64_t bytes = 0;
  TaskId producer = kNone;
  Access origin = Access::none;  // Where it can always be had again.
  bool kept = false;             // It outlives the run.
};

// Where an earlier run left a kept value.
struct Resident {
  ValueId value;
  Place place;  // Among the tiers of its rank.
  std::uint32_t rank = 0;
};

enum class Precision : std::uint8_t { half, single, twice };

// A task's position along each axis of its stage.
using Position = std::array<std::uint32_t, 4>;

// The tasks of one operator. Each depends only on earlier stages, and on earlier tasks of its own.
struct Stage {
  enum class Pattern : std::uint8_t {
    local,     // Reads the tiles at its own position.
    stencil,   // And their neighbours along the outermost axis.
    chain,     // Must go forwards.
    product,   // A chain along the last axis, which reuses its operands along the two before.
    tree,      // Joins partial results. Positions mean nothing.
    delivery,  // Copies its one input to the outside, on the rank that its last position is one more than, or any.
  };

  const char* name = "";
  Pattern pattern = Pattern::local;
  // A result needs tiles from all along the outermost axis, so whatever uses it belongs to a later pass.
  bool barrier = false;
  // Any task may need tiles from all along its inputs, so it begins a pass.
  bool gathers = false;
  // And that is after the pass of the stage before it, so all that it reads is best made beforehand.
  bool succeeds = false;
  // A task belongs on the device that made its first input.
  bool follows = false;
  // Its results are no larger than what it reads, or are wanted for themselves, so nothing is gained by putting it off.
  bool eager = false;
  Access sink = Access::none;
  Precision precision = Precision::single;
  // Stages that advance together along an axis give it the same number. The outermost is the lowest; kNone is not cut.
  Position axes{kNone, kNone, kNone, kNone};
  Position counts{1, 1, 1, 1};
  TaskId first = 0;
  TaskId end = 0;
};

struct Task {
  StageId stage = 0;
  Position at{};
  std::uint32_t first_operand = 0;
  std::uint8_t inputs = 0;
  std::uint8_t outputs = 0;
  // The first output takes over the memory of the last input, which nothing else uses.
  bool in_place = false;
  std::uint64_t scratch = 0;
  float flops = 0;
  float traffic = 0;  // The bytes that it moves within the device, where that is not each operand once.
};

struct TaskGraph {
  // Planning takes about a kilobyte for each.
  static constexpr std::size_t kMostTasks = std::size_t{1} << 23;

  // Throws if there would be too many to plan.
  void expect_values(std::uint64_t more) const;
  ValueId add_value(const Value& value);
  // Later tasks belong to it.
  StageId add_stage(Stage stage);
  void add_task(Task task, std::span<const ValueId> inputs, std::span<const ValueId> outputs);
  // After the last task.
  void link();

  [[nodiscard]] std::span<const ValueId> inputs(TaskId task) const {
    return {operands.data() + tasks[task].first_operand, tasks[task].inputs};
  }
  [[nodiscard]] std::span<const ValueId> outputs(TaskId task) const {
    return {operands.data() + tasks[task].first_operand + tasks[task].inputs, tasks[task].outputs};
  }
  [[nodiscard]] std::span<const ValueId> operands_of(TaskId task) const {
    return {operands.data() + tasks[task].first_operand, std::size_t{tasks[task].inputs} + tasks[task].outputs};
  }
  // Once for each time that a task names the value.
  [[nodiscard]] std::span<const TaskId> consumers(ValueId value) const {
    return {all_consumers.data() + first_consumer[value], all_consumers.data() + first_consumer[value + 1]};
  }
  [[nodiscard]] const Stage& stage_of(TaskId task) const { return stages[tasks[task].stage]; }
  [[nodiscard]] bool delivers(TaskId task) const { return stage_of(task).pattern == Stage::Pattern::delivery; }
  [[nodiscard]] std::uint64_t size(ValueId value) const { return footprint(values[value].bytes); }
  // The device memory that the task needs by itself.
  [[nodiscard]] std::uint64_t working_set(TaskId task) const;
  // For each task, how many of its inputs other tasks make.
  [[nodiscard]] std::vector<std::uint32_t> count_producers() const;

  std::size_t most_tasks = kMostTasks;
  std::vector<Value> values;
  std::vector<Stage> stages;
  std::vector<Task> tasks;
  std::vector<ValueId> operands;
  // In the order of their offsets.
  std::vector<Resident> residents;
  // No plan moves fewer bytes to and from devices.
  std::uint64_t least_bytes = 0;

  // Set by `link`.
  std::vector<std::uint32_t> first_consumer;
  std::vector<TaskId> all_consumers;
  std::vector<std::vector<StageId>> suppliers;  // By stage: the others that it reads.
  std::uint64_t largest_value = 0;
};

}  // namespace headrace::flow
