// How long planning takes, whether a long loop leaks, and how plans would scale to more GPUs. It needs none.

#include <fstream>

#include "flow/lower/job.hpp"
#include "flow/plan/plan.hpp"
#include "race.hpp"
#include "workload.hpp"

namespace headrace::bench {
namespace {

using flow::Scheduler;

struct Planned {};

std::vector<flow::Array> untouched_inputs(const example::Workload& workload, const flow::Engine& engine,
                                          std::uint64_t bytes) {
  std::vector<flow::Array> inputs;
  for (const Shape& shape : workload.shapes(bytes)) inputs.push_back(example::allocate(shape).in(engine));
  return inputs;
}
flow::Report plan(const example::Workload& workload, std::uint64_t tile_size, Scheduler scheduler) {
  constexpr std::uint64_t kBudget = kGiB;
  const flow::Engine engine({.devices = {Device::open("cpu")},
                             .device_memory = {kBudget},
                             .host_memory = 4 * kBudget,
                             .tile_size = tile_size});
  const std::vector<flow::Array> inputs = untouched_inputs(workload, engine, 4 * kBudget);
  flow::Report report;
  try {
    const auto first_run = [&](const std::vector<flow::Output>& outputs) {
      report = engine.plan(outputs, {scheduler});
      throw Planned();
    };
    first_run({{workload.express(inputs, first_run), "unused"}});
  } catch (const Planned&) {
  }
  return report;
}

void time_planning(const example::Workload& workload, std::uint64_t tile_size) {
  for (const Scheduler scheduler : {Scheduler::planned, Scheduler::victream, Scheduler::fifo}) {
    flow::Report planned;
    std::vector<double> seconds(3);
    for (double& each : seconds) each = (planned = plan(workload, tile_size, scheduler)).planning_seconds;
    report(fmt::format("Planning {}, {} tasks", workload.name, planned.tasks), std::string(to_string(scheduler)), "s",
           seconds);
  }
}

// With the data and budget of the GPU benchmark. A loop's runs are planned as one.
void simulate_scaling(const example::Workload& workload) {
  constexpr std::uint64_t kBudget = 2 * kGiB;
  const flow::Engine engine({.devices = {Device::open("cpu")}});
  const flow::Array result =
      workload.express(untouched_inputs(workload, engine, 4 * kBudget), [](const std::vector<flow::Output>&) {});
  const flow::Processor h100{
      .capacity = kBudget, .upload_rate = 50e9, .download_rate = 50e9, .duplex_rate = 72e9, .peer_rate = 300e9};
  for (const std::size_t devices : {1, 2, 4, 8}) {
    const flow::Machine machine{.processors = std::vector(devices, h100), .host_capacity = 64 * kGiB};
    flow::Job job = flow::lower(std::array{result}, std::array{flow::Sink{flow::Access::direct}}, {}, machine,
                                {kBudget, machine.host_capacity, 0, devices});
    job.settle({}, machine);
    const std::string table = fmt::format("Simulated: {} on {} GPUs", workload.name, devices);
    for (const Scheduler scheduler : {Scheduler::planned, Scheduler::victream, Scheduler::victream_ready_only,
                                      Scheduler::data_aware, Scheduler::fifo}) {
      const flow::Report expected = describe(make_plan(job.graph, machine, scheduler), job.graph, machine);
      const std::string name(to_string(scheduler));
      report(table, name, "ms", {1e3 * expected.expected_seconds});
      report(table, name + ", moved", "GiB", {static_cast<double>(expected.bytes_moved) / kGiB});
    }
  }
}

std::uint64_t resident_bytes() {
  std::uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * 4 * kKiB;
}

void watch_memory() {
  constexpr std::array kWeights{0.0, 0.25, 0.0, 0.25, 0.0, 0.25, 0.0, 0.25, 0.0};
  const flow::Engine engine({.device_memory = {8 * kMiB}, .host_memory = 32 * kMiB});
  const example::Floats start = example::allocate({1500, 1500});
  example::fill_with_noise(start, 1);
  flow::Array plate = start.in(engine);
  for (int step = 1; step <= 1000; ++step) {
    const flow::Array next = plate.convolve(kWeights, {3, 3}).keep();
    (void)engine.compute<float>(apply(flow::Function::absolute, next - plate).max());
    plate = next;
    if (step == 100 || step == 500 || step == 1000) {
      report("Resident memory of a loop on " + engine.devices().front(), fmt::format("after {} steps", step), "MiB",
             {static_cast<double>(resident_bytes()) / kMiB});
    }
  }
}

}  // namespace
}  // namespace headrace::bench

int main() {
  using namespace headrace;
  for (const auto* workload : {&example::kBlur, &example::kProduct, &example::kLogistic, &example::kPrefixSum})
    bench::simulate_scaling(*workload);
  bench::watch_memory();
  bench::time_planning(example::kBlur, 640 * kKiB);
  bench::time_planning(example::kProduct, 600 * kKiB);
  bench::time_planning(example::kLogistic, 128 * kKiB);
  bench::time_planning(example::kPrefixSum, 40 * kKiB);
}
