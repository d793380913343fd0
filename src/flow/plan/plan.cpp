#include "flow/plan/plan.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "flow/plan/hazards.hpp"
#include "flow/plan/own_part.hpp"
#include "flow/plan/schedulers.hpp"
#include "flow/plan/staging.hpp"
#include "headrace/text.hpp"

namespace headrace::flow {
namespace {

constexpr std::array<std::string_view, 5> kSchedulers = {"planned", "fifo", "data-aware", "victream",
                                                         "victream-ready-only"};

void check_fit(const TaskGraph& graph, const Machine& machine) {
  std::vector<std::uint64_t> largest(machine.ranks());
  for (const Processor& each : machine.processors) largest[each.rank] = std::max(largest[each.rank], each.capacity);
  const std::uint64_t capacity = *std::min_element(largest.begin(), largest.end());
  std::uint64_t needed = 0;
  const char* name = "";
  for (TaskId task = 0; task < graph.tasks.size(); ++task) {
    if (const std::uint64_t bytes = graph.working_set(task); bytes > needed) {
      needed = bytes;
      name = graph.stage_of(task).name;
    }
  }
  if (needed <= capacity) return;
  fail(Errc::out_of_memory, "the device budget of {} is too small: one {} task needs {} bytes", format_size(capacity),
       name, needed);
}

double seconds_of(const Command& command, const TaskGraph& graph, const Machine& machine) {
  const std::span<const Processor> processors = machine.own_processors();
  const Lane lane = command.lane();
  if (command.computes()) return processors[device_of(lane)].task_seconds(graph, command.task);
  const std::uint64_t bytes = graph.values[command.value].bytes;
  if (command.peer != kNone) return machine.message_seconds(bytes);
  if (!is_on_device(lane)) {
    return machine.channel_latency +
           bytes / machine.channel_rates[static_cast<std::size_t>(channel_of(graph, command))];
  }
  const Processor& processor = processors[device_of(lane)];
  if (command.between_devices()) return processor.peer_seconds(bytes);
  return work_of(lane) == Work::upload ? processor.upload_seconds(bytes) : processor.download_seconds(bytes);
}

void simulate(Plan& plan, const TaskGraph& graph, const Machine& machine) {
  const std::span<const Processor> processors = machine.own_processors();
  std::vector<double> lanes(count_lanes(processors.size()));
  std::vector<double> link_seconds(processors.size());
  std::vector<double> ends(plan.commands.size());
  for (CommandId id = 0; id < plan.commands.size(); ++id) {
    const Command& command = plan.commands[id];
    const Lane lane = command.lane();
    for (const CommandId earlier : plan.waits(id)) lanes[lane] = std::max(lanes[lane], ends[earlier]);
    ends[id] = lanes[lane] += plan.seconds.emplace_back(seconds_of(command, graph, machine));
    if (is_on_device(lane) && !command.computes() && !command.between_devices()) {
      link_seconds[device_of(lane)] += graph.values[command.value].bytes / processors[device_of(lane)].duplex_rate;
    }
  }
  plan.expected_seconds = std::max(*std::max_element(lanes.begin(), lanes.end()),
                                   *std::max_element(link_seconds.begin(), link_seconds.end()));
}

}  // namespace

std::string_view to_string(Scheduler scheduler) { return kSchedulers.at(static_cast<std::size_t>(scheduler)); }

std::optional<Scheduler> parse_scheduler(std::string_view name) {
  const auto* found = std::find(kSchedulers.begin(), kSchedulers.end(), name);
  return found == kSchedulers.end() ? std::nullopt : std::optional(static_cast<Scheduler>(found - kSchedulers.begin()));
}

Channel channel_of(const TaskGraph& graph, const Command& command) {
  if (command.from.tier == kSpill) return Channel::spill_in;
  if (command.to.tier == kSpill) return Channel::spill_out;
  if (command.to.tier == kHost) {
    return graph.values[command.value].origin == Access::file ? Channel::file_in : Channel::memory_in;
  }
  return graph.stage_of(command.task).sink == Access::file ? Channel::file_out : Channel::memory_out;
}

Plan make_plan(const TaskGraph& graph, const Machine& machine, Scheduler scheduler) {
  const TraceScope trace("plan");
  check_fit(graph, machine);
  Contest contest(graph, machine);
  if (scheduler == Scheduler::planned) {
    enter_planned(contest, graph, machine);
  } else if (scheduler == Scheduler::fifo || scheduler == Scheduler::data_aware) {
    enter_fifo(contest, graph, machine, scheduler == Scheduler::data_aware);
  } else {
    enter_victream(contest, graph, machine, scheduler == Scheduler::victream);
  }
  Plan plan = stage(own_part(contest.take_winner(), graph, machine), graph, machine);
  plan.order = contest.description();
  add_waits(plan, graph, machine.own_processors().size());
  simulate(plan, graph, machine);
  return plan;
}

Report describe(const Plan& plan, const TaskGraph& graph, const Machine& machine) {
  const std::span<const Processor> processors = machine.own_processors();
  Report report{.order = plan.order,
                .least_bytes_moved = graph.least_bytes,
                .peak_host_bytes = plan.peaks[kHost],
                .peak_spill_bytes = plan.peaks[kSpill],
                .expected_seconds = plan.expected_seconds};
  for (std::size_t device = 0; device < processors.size(); ++device) {
    report.devices.push_back({.name = processors[device].name,
                              .rank = static_cast<int>(machine.rank),
                              .peak_bytes = plan.peaks[tier_of(device)]});
    report.peak_device_bytes = std::max(report.peak_device_bytes, plan.peaks[tier_of(device)]);
  }
  for (const Command& command : plan.commands) {
    if (command.computes()) {
      ++report.tasks;
      continue;
    }
    const std::uint64_t bytes = graph.values[command.value].bytes;
    const Lane lane = command.lane();
    if (lane == kReadLane) {
      (command.from.tier == kSpill ? report.spill_read_bytes : report.read_bytes) += bytes;
    } else if (lane == kWriteLane) {
      (command.to.tier == kSpill ? report.spill_written_bytes : report.written_bytes) += bytes;
    } else if (lane == kSendLane) {
      report.sent_bytes += bytes;
    } else if (lane != kReceiveLane) {
      DeviceUse& use = report.devices[device_of(lane)];
      (command.between_devices()       ? use.peer_bytes
       : work_of(lane) == Work::upload ? use.uploaded_bytes
                                       : use.downloaded_bytes) += bytes;
      report.bytes_moved += bytes;
    }
  }
  return report;
}

}  // namespace headrace::flow
