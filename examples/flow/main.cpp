// Runs one workload under each scheduler, with less device memory than data, and checks each result.
// Usage: out_of_core blur|product|logistic|prefix-sum DEVICE DATA BUDGET, as in: out_of_core blur cuda 8GiB 2GiB

#include <cstdio>
#include <stdexcept>
#include <string_view>

#include <headrace/text.hpp>

#include "workload.hpp"

namespace {

namespace flow = headrace::flow;

bool race(const example::Workload& workload, const flow::Engine& engine, std::uint64_t bytes) {
  std::vector<example::Floats> inputs;
  std::vector<flow::Array> arrays;
  for (const headrace::Shape& shape : workload.shapes(bytes)) {
    inputs.push_back(example::allocate(shape));
    example::fill_with_noise(inputs.back(), inputs.size());
    arrays.push_back(inputs.back().in(engine));
  }
  bool all_right = true;
  for (const flow::Scheduler scheduler :
       {flow::Scheduler::planned, flow::Scheduler::victream, flow::Scheduler::victream_ready_only,
        flow::Scheduler::data_aware, flow::Scheduler::fifo}) {
    double seconds = 0;
    std::uint64_t moved = 0;
    const auto run = [&](const std::vector<flow::Output>& outputs) {
      const flow::Report report = engine.run(outputs, {scheduler});
      seconds += report.seconds;
      moved += report.bytes_moved;
    };
    const flow::Array expression = workload.express(arrays, run);
    const example::Floats result = example::allocate(expression.shape());
    run({{expression, result.span()}});
    const bool right = workload.check(inputs, result);
    std::printf("%-20s %8.3f s %12s moved  %s\n", to_string(scheduler).data(), seconds,
                headrace::format_size(moved).c_str(), right ? "right" : "WRONG");
    all_right = all_right && right;
  }
  return all_right;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    for (const example::Workload* workload :
         {&example::kBlur, &example::kProduct, &example::kLogistic, &example::kPrefixSum}) {
      if (argc != 5 || workload->name != std::string_view(argv[1])) continue;
      const flow::Engine engine(
          {.devices = {headrace::Device::open(argv[2])}, .device_bytes = {headrace::parse_size(argv[4])}});
      return race(*workload, engine, std::max<std::uint64_t>(headrace::parse_size(argv[3]), 1 << 20)) ? 0 : 1;
    }
    std::fputs("usage: out_of_core blur|product|logistic|prefix-sum DEVICE DATA BUDGET\n", stderr);
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "out_of_core: %s\n", error.what());
    return 1;
  }
}
