// How long planning takes, and whether a long loop leaks. It needs no GPU.

#include <fstream>

#include "race.hpp"
#include "workload.hpp"

namespace headrace::bench {
namespace {

using flow::Scheduler;

struct Planned {};

// The data is four times the budget, and is never touched.
flow::Report plan(const example::Workload& workload, std::uint64_t tile_bytes, Scheduler scheduler) {
  constexpr std::uint64_t kBudget = kGiB;
  const flow::Engine engine({.devices = {Device::open("cpu")},
                             .device_bytes = {kBudget},
                             .host_bytes = 4 * kBudget,
                             .tile_bytes = tile_bytes});
  std::vector<flow::Array> inputs;
  for (const Shape& shape : workload.shapes(4 * kBudget)) inputs.push_back(example::allocate(shape).in(engine));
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

void time_planning(const example::Workload& workload, std::uint64_t tile_bytes) {
  fmt::print("{:11}", workload.name);
  for (const Scheduler scheduler : {Scheduler::planned, Scheduler::victream, Scheduler::fifo}) {
    flow::Report report;
    std::vector<double> seconds(3);
    for (double& each : seconds) each = (report = plan(workload, tile_bytes, scheduler)).planning_seconds;
    std::sort(seconds.begin(), seconds.end());
    if (scheduler == Scheduler::planned) fmt::print("{:7} tasks", report.tasks);
    fmt::print(", {} {:.2f} s", to_string(scheduler), seconds[1]);
  }
  fmt::print("\n");
}

std::uint64_t resident_bytes() {
  std::uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * 4 * kKiB;
}

void watch_memory() {
  constexpr std::array kWeights{0.0, 0.25, 0.0, 0.25, 0.0, 0.25, 0.0, 0.25, 0.0};
  const flow::Engine engine({.device_bytes = {8 * kMiB}, .host_bytes = 32 * kMiB});
  const example::Floats start = example::allocate({1500, 1500});
  example::fill_with_noise(start, 1);
  flow::Array plate = start.in(engine);
  for (int step = 1; step <= 1000; ++step) {
    const flow::Array next = plate.convolve(kWeights, {3, 3}).keep();
    (void)engine.compute<float>(apply(flow::Function::absolute, next - plate).max());
    plate = next;
    if (step == 100 || step == 500 || step == 1000) {
      fmt::print("{} after {} steps of a loop on {}\n", format_size(resident_bytes()), step,
                 engine.devices().front().name());
    }
  }
}

}  // namespace
}  // namespace headrace::bench

int main() {
  using namespace headrace;
  bench::watch_memory();
  bench::time_planning(example::kBlur, 640 * kKiB);
  bench::time_planning(example::kProduct, 600 * kKiB);
  bench::time_planning(example::kLogistic, 128 * kKiB);
  bench::time_planning(example::kPrefixSum, 40 * kKiB);
}
