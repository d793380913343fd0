#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "flow/plan/task_graph.hpp"

namespace headrace::flow {

// A device, to a scheduler. Rates are per second. The defaults are near an H100's.
struct Processor {
  std::string name;
  std::uint64_t capacity = 0;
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
    std::uint64_t bytes = 0;
    if (graph.stage_of(task).pattern == Stage::Pattern::stencil) {
      // Of its neighbours it reads only the faces.
      bytes = 2 * graph.values[graph.outputs(task).front()].bytes;
    } else {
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

  std::vector<Processor> processors;
  bool linked = true;  // Each device can copy from every other.
  std::uint64_t host_capacity = 0;
  std::uint64_t spill_capacity = 0;
  std::array<double, kChannels> channel_rates{20e9, 20e9, 15e9, 2e9, 10e9, 2e9};
  double channel_latency = 50e-6;
};

}  // namespace headrace::flow
