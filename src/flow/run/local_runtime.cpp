#include "flow/run/local_runtime.hpp"

#include <algorithm>
#include <chrono>
#include <optional>

#include "base/memory.hpp"
#include "device/backend.hpp"
#include "flow/kernels/kernel_libraries.hpp"
#include "flow/packing.hpp"
#include "flow/run/accord.hpp"
#include "flow/run/destinations.hpp"
#include "flow/run/reports.hpp"

namespace headrace::flow {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Those that the plan reads. A kept input that is all in memory may have changed since.
std::set<const Endpoint*> list_inputs(const Job& job, const Plan& plan) {
  std::set<const Endpoint*> inputs;
  for (const Command& command : plan.commands) {
    if (!command.computes() && command.from.tier == kOutside && command.peer == kNone) {
      inputs.insert(job.origin_of(command.value).endpoint.get());
    }
  }
  return inputs;
}

}  // namespace

LocalRuntime::LocalRuntime(const EngineOptions& options, std::shared_ptr<Ranks> ranks)
    : scheduler_(options.scheduler), ranks_(std::move(ranks)) {
  ranks_->require_same("whether they have GPUs, which round differently from the CPU", [&] {
    tiers_ = std::make_unique<Tiers>(options, ranks_->on_node());
    traits_.kernels = load_kernels(options.kernels, tiers_->on_gpus());
    machine_ = tiers_->survey();
    return pack(tiers_->on_gpus());
  });
  // Planning may take half of what is spare, but is never refused a few hundred megabytes.
  machine_.most_tasks = std::clamp<std::size_t>(spare_host_memory() / 2 / kKiB, 1 << 18, TaskGraph::kMostTasks);
  traits_.sizing = join_machines(*ranks_, machine_, options.tile_size);
  traits_.budgets = tiers_->budgets();
  traits_.needs_gpu_kernels = tiers_->on_gpus();
  for (const Device& device : tiers_->devices()) traits_.devices.push_back(device.name());
  lanes_ = std::make_unique<ThreadPool>(count_lanes(traits_.devices.size()));
}

std::shared_ptr<Endpoint> LocalRuntime::reach(const char* action, const MemoryLayout& layout, const Extent& extent,
                                              std::shared_ptr<const void> owner) const {
  const ConstSpan memory = layout.memory;
  const auto all = [&](const auto& holds) {
    return std::all_of(tiers_->devices().begin(), tiers_->devices().end(),
                       [&](const Device& device) { return holds(device.backend()); });
  };
  const bool on_device = memory.memory() == Memory::device && !memory.empty();
  if (on_device && !all([&](const device::Backend& backend) { return backend.may_hold(memory); })) {
    fail(Errc::invalid_argument, "{} {} bytes at {}: they do not lie within one allocation of {}", action,
         memory.size(), static_cast<const void*>(memory.data()), traits_.devices.front());
  }
  const bool direct = !memory.empty() && layout.is_pitched(extent) &&
                      all([&](const device::Backend& backend) { return backend.copies_unaided(memory); });
  if (!direct && on_device && !all([](const device::Backend& backend) { return backend.shares_host_memory(); })) {
    fail(Errc::unsupported, "{}: an array in device memory must have packed rows that do not overlap or run backwards",
         action);
  }
  return make_memory_endpoint(layout, direct ? Access::direct : Access::memory, std::move(owner));
}

LocalRuntime::Prepared LocalRuntime::prepare(std::span<const Array> arrays, std::span<const Sink> sinks,
                                             const RunOptions& options,
                                             const std::function<void(const Prepared&)>& ready) {
  const Clock::time_point start = Clock::now();
  const Scheduler scheduler = options.scheduler.value_or(scheduler_);
  const std::vector<std::shared_ptr<Kept>> kept = ledger_.list_common(*ranks_);
  std::optional<Prepared> prepared;
  ranks_->require_same("their expressions, tile sizes or schedulers", [&] {
    if (scheduler > Scheduler::victream_ready_only)
      fail(Errc::invalid_argument, "{} is not a scheduler", static_cast<int>(scheduler));
    prepared.emplace(Prepared{lower(arrays, sinks, kept, machine_, traits_.sizing)});
    return ranks_->size() > 1 ? pack(scheduler, fingerprint(prepared->job)) : Bytes();
  });
  prepared->job.settle(gather_residents(*ranks_, prepared->job.graph.residents), machine_);
  std::vector<Report> reports;
  const auto make = [&] {
    prepared->plan = make_plan(prepared->job.graph, machine_, scheduler);
    Report own = describe(prepared->plan, prepared->job.graph, machine_);
    own.planning_seconds = seconds_since(start);
    if (ready) ready(*prepared);
    return pack(own, prepared->plan.messages_hash);
  };
  for (const Bytes& each : ranks_->agree("plan", make)) {
    Unpacker unpacker(each);
    reports.push_back(unpacker.next<Report>());
    if (unpacker.next<std::uint64_t>() != prepared->plan.messages_hash)
      fail(Errc::unsupported, "the ranks plan differently; give them all the same build of Headrace");
  }
  prepared->report = join_ranks(reports);
  return std::move(*prepared);
}

void LocalRuntime::get_ready(const Prepared& prepared, std::span<const Array> arrays, std::span<const Sink> sinks) {
  std::vector<ConstSpan> inputs;
  inputs.reserve(prepared.job.origins.size());
  for (const Origin& origin : prepared.job.origins) inputs.push_back(origin.endpoint->memory());
  check_overlaps(arrays, sinks, std::move(inputs));
  for (const Endpoint* input : list_inputs(prepared.job, prepared.plan)) input->check_unchanged();
  for (std::size_t device = 0; prepared.job.multiplies && device < traits_.devices.size(); ++device) {
    tiers_->kernels(device).prepare_products();
  }
  tiers_->grow_to(prepared.plan.peaks);
}

Report LocalRuntime::plan(const std::vector<Output>& outputs, const RunOptions& options) {
  check_caller();
  const Destinations destinations(outputs, *this, *ranks_, "plan");
  return plan(destinations.arrays(), destinations.sinks(), options);
}

Report LocalRuntime::plan(std::span<const Array> arrays, std::span<const Sink> sinks, const RunOptions& options) {
  const InsideRun inside(*this);
  const Turns::Turn turn(turns_, options.progress);
  return prepare(arrays, sinks, options, {}).report;
}

Report LocalRuntime::run(const std::vector<Output>& outputs, const RunOptions& options, Part part) {
  const Clock::time_point start = Clock::now();
  check_caller();
  Destinations destinations(outputs, *this, *ranks_, "run");
  destinations.create_files();
  Report report = run(destinations.arrays(), destinations.sinks(), options, part);
  destinations.publish(options.progress);
  report.seconds = seconds_since(start);
  return report;
}

Report LocalRuntime::run(std::span<const Array> arrays, std::span<const Sink> sinks, const RunOptions& options,
                         Part part) {
  const InsideRun inside(*this);
  const Turns::Turn turn(turns_, options.progress);
  const auto shrink_spill = [&] { tiers_->spill().shrink_to(ledger_.ends(traits_.devices.size())[kSpill]); };
  std::optional<Prepared> prepared;
  try {
    prepared.emplace(prepare(arrays, sinks, options, [&](const Prepared& made) { get_ready(made, arrays, sinks); }));
  } catch (...) {
    shrink_spill();
    throw;
  }
  Outcome outcome =
      execute({prepared->job, prepared->plan, sinks, *this, *ranks_, options.progress, part}, *tiers_, *lanes_);
  std::set<const Endpoint*> changed;
  for (const Endpoint* input : list_inputs(prepared->job, prepared->plan)) {
    try {
      input->check_unchanged();
    } catch (const Error&) {
      changed.insert(input);
      if (!outcome.failure) outcome.failure = std::current_exception();
    }
  }
  try {
    ranks_->together("compute", [&] {
      if (outcome.failure) std::rethrow_exception(outcome.failure);
    });
  } catch (...) {
    outcome.failure = std::current_exception();
  }
  ledger_.record(prepared->job, prepared->plan, outcome, changed);
  if (prepared->plan.peaks[kSpill] != 0) shrink_spill();
  if (outcome.failure) std::rethrow_exception(outcome.failure);
  learn_rates(outcome);
  return prepared->report;
}

void LocalRuntime::trim() {
  check_caller();
  const Turns::Turn turn(turns_, {});
  tiers_->shrink_to(ledger_.ends(traits_.devices.size()));
}

void LocalRuntime::trim_spill() {
  const Turns::Turn turn(turns_, {});
  tiers_->spill().shrink_to(ledger_.ends(traits_.devices.size())[kSpill]);
}

void LocalRuntime::learn_rates(const Outcome& outcome) {
  for (std::size_t channel = 0; channel < kChannels; ++channel) {
    const auto [bytes, seconds] = outcome.channels[channel];
    if (bytes >= 64 * kMiB) machine_.channel_rates[channel] = bytes / seconds;
  }
}

Engine make_engine(const EngineOptions& options, std::shared_ptr<Ranks> ranks) {
  return Engine(std::make_shared<LocalRuntime>(options, std::move(ranks)));
}

}  // namespace headrace::flow
