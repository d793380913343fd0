#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flow/plan/machine.hpp"
#include "flow/plan/task_graph.hpp"
#include "headrace/flow.hpp"

namespace headrace::flow {

using CommandId = std::uint32_t;

// A lane runs its commands in order, and all lanes run at once. Four fill and drain the host tier, and each device has
// three.
using Lane = std::uint32_t;
inline constexpr Lane kReadLane = 0;
inline constexpr Lane kWriteLane = 1;
inline constexpr Lane kReceiveLane = 2;
inline constexpr Lane kSendLane = 3;
inline constexpr Lane kHostLanes = 4;
enum class Work : std::uint8_t { upload, compute, download };
constexpr Lane lane_of(std::size_t device, Work work) { return kHostLanes + 3 * device + static_cast<Lane>(work); }
constexpr std::size_t count_lanes(std::size_t devices) { return lane_of(devices, Work::upload); }
constexpr bool is_on_device(Lane lane) { return lane >= kHostLanes; }
constexpr std::size_t device_of(Lane lane) { return (lane - kHostLanes) / 3; }
constexpr Work work_of(Lane lane) { return static_cast<Work>((lane - kHostLanes) % 3); }
constexpr Tier tier_of(std::size_t device) { return kFirstDevice + device; }

// Runs a task, with its scratch at `to`, or copies a value between two tiers.
struct Command {
  [[nodiscard]] bool computes() const { return value == kNone; }
  [[nodiscard]] bool between_devices() const { return from.tier >= kFirstDevice && to.tier >= kFirstDevice; }
  [[nodiscard]] Lane lane() const {
    if (computes()) return lane_of(to.tier - kFirstDevice, Work::compute);
    if (to.tier >= kFirstDevice) return lane_of(to.tier - kFirstDevice, Work::upload);
    if (from.tier >= kFirstDevice) return lane_of(from.tier - kFirstDevice, Work::download);
    if (peer != kNone) return to.tier == kHost ? kReceiveLane : kSendLane;
    return to.tier == kHost ? kReadLane : kWriteLane;
  }

  ValueId value = kNone;
  TaskId task = kNone;  // For a copy to the outside, the delivery.
  Place from;
  Place to;
  // What it must wait for, beyond what its memory demands.
  CommandId gate = kNone;
  // For a message between two host tiers, the rank at the other end. In a draft that is the receiver.
  std::uint32_t peer = kNone;
  std::uint32_t rank = 0;  // That runs it.
};

// One rank's part of a job. Every wait points to an earlier command, all ranks have their messages in one order, and
// every address is fixed. So a plan can neither deadlock nor run out of memory.
struct Plan {
  [[nodiscard]] std::span<const CommandId> waits(CommandId command) const {
    return {all_waits.data() + first_wait[command], all_waits.data() + first_wait[command + 1]};
  }

  std::vector<Resident> residents;  // As in TaskGraph.
  std::vector<Command> commands;
  // Beside TaskGraph::operands: where each lies on the device that runs its task.
  std::vector<std::uint64_t> offsets;
  // By tier: the end of the highest range that is used.
  std::vector<std::uint64_t> peaks;
  std::string order;
  std::uint64_t messages_hash = 0;  // Of those of all ranks, in their order.

  // On other lanes.
  std::vector<std::uint32_t> first_wait;
  std::vector<CommandId> all_waits;
  std::vector<float> seconds;  // By command, simulated.
  double expected_seconds = 0;
};

// For a command of the read or the write lane.
Channel channel_of(const TaskGraph& graph, const Command& command);

// Throws where a task or a tile fits nowhere, or the spill file would be too small.
Plan make_plan(const TaskGraph& graph, const Machine& machine, Scheduler scheduler);
// Of the one rank, but for the times that it took.
Report describe(const Plan& plan, const TaskGraph& graph, const Machine& machine);

}  // namespace headrace::flow
