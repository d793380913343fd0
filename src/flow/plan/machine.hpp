#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "flow/plan/task_graph.hpp"

namespace headrace::flow {

// A device, to a scheduler. Rates are per second. The defaults are near an H100's.
struct Processor {
  std::string name;
  std::uint64_t capacity = 0;
  std::uint32_t rank = 0;
  double upload_rate = 50e9;
  double download_rate = 50e9;
  double duplex_rate = 90e9;  // Of both together.
  double peer_rate = 300e9;   // From another device.
  double memory_rate = 2500e9;
  std::array<double, 3> flop_rates{600e12, 50e12, 50e12};  // By Precision.
  double latency = 4e-6;                                   // Of any command.

  [[nodiscard]] double upload_seconds(std::uint64_t bytes) const { return latency + bytes / upload_rate; }
  [[nodiscard]] double download_seconds(std::uint64_t bytes) const { return latency + bytes / download_rate; }
  [[nodiscard]] double peer_seconds(std::uint64_t bytes) const { return latency + bytes / peer_rate; }
  [[nodiscard]] double task_seconds(const TaskGraph& graph, TaskId task) const {
    double bytes = graph.tasks[task].traffic;
    if (bytes == 0) {
      for (const ValueId operand : graph.operands_of(task)) bytes += graph.values[operand].bytes;
    }
    const double flop_rate = flop_rates[static_cast<std::size_t>(graph.stage_of(task).precision)];
    return latency + std::max(bytes / memory_rate, graph.tasks[task].flops / flop_rate);
  }
};

// Between the host tier and what is not pinned memory.
enum class Channel : std::uint8_t { memory_in, memory_out, file_in, file_out, spill_in, spill_out };
inline constexpr std::size_t kChannels = 6;

struct Machine {
  [[nodiscard]] std::uint64_t least_capacity() const {
    std::uint64_t capacity = processors.front().capacity;
    for (const Processor& processor : processors) capacity = std::min(capacity, processor.capacity);
    return capacity;
  }

  [[nodiscard]] std::uint32_t ranks() const { return processors.back().rank + 1; }
  // A rank's devices reach up to the first of the next.
  [[nodiscard]] std::size_t first_device(std::uint32_t of) const {
    return std::partition_point(processors.begin(), processors.end(),
                                [&](const Processor& each) { return each.rank < of; }) -
           processors.begin();
  }
  [[nodiscard]] std::span<const Processor> own_processors() const {
    return std::span(processors).first(first_device(rank + 1)).subspan(first_device(rank));
  }
  [[nodiscard]] double message_seconds(std::uint64_t bytes) const { return channel_latency + bytes / message_rate; }

  std::vector<Processor> processors;  // Of all ranks, in their order.
  bool linked = true;                 // Each device can copy from every other of its rank.
  double message_rate = 5e9;          // Between ranks.
  // The one that is planned for. Those below are its own, and do not bear on what the devices do.
  std::uint32_t rank = 0;
  std::uint64_t host_capacity = 0;
  std::uint64_t spill_capacity = 0;
  std::size_t most_tasks = TaskGraph::kMostTasks;  // That it has the memory to plan.
  std::array<double, kChannels> channel_rates{20e9, 20e9, 15e9, 2e9, 10e9, 2e9};
  double channel_latency = 50e-6;
};

}  // namespace headrace::flow
