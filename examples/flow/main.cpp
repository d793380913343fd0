// Runs one workload under each scheduler, with less device memory than data, and checks each result.
// Usage: out_of_core WORKLOAD DEVICE DATA BUDGET, as in: out_of_core blur cuda 8GiB 2GiB

#include <cstdio>
#include <stdexcept>
#include <string_view>

#include <headrace/text.hpp>

#include "group_by.hpp"
#include "pagerank.hpp"

namespace {

namespace flow = headrace::flow;
using example::span_of;

// The runs of one workload under one scheduler.
struct Trial {
  void run(const std::vector<flow::Output>& outputs) { report += engine.run(outputs, options); }
  [[nodiscard]] example::Run runner() {
    return [this](const std::vector<flow::Output>& outputs) { run(outputs); };
  }

  const flow::Engine& engine;
  flow::RunOptions options;
  flow::Report report = {};
};

// `attempt` says whether the result was right.
bool race(const flow::Engine& engine, const std::function<bool(Trial&)>& attempt) {
  bool all_right = true;
  for (const flow::Scheduler scheduler :
       {flow::Scheduler::planned, flow::Scheduler::victream, flow::Scheduler::victream_ready_only,
        flow::Scheduler::data_aware, flow::Scheduler::fifo}) {
    Trial trial{engine, {scheduler}};
    const bool right = attempt(trial);
    std::printf("%-20s %8.3f s %12s moved  %s\n", to_string(scheduler).data(), trial.report.seconds,
                headrace::format_size(trial.report.bytes_moved).c_str(), right ? "right" : "WRONG");
    all_right = all_right && right;
  }
  return all_right;
}

bool race_dense(const example::Workload& workload, const flow::Engine& engine, std::uint64_t bytes) {
  std::vector<example::Floats> inputs;
  std::vector<flow::Array> arrays;
  for (const headrace::Shape& shape : workload.shapes(bytes)) {
    inputs.push_back(example::allocate(shape));
    example::fill_with_noise(inputs.back(), inputs.size());
    arrays.push_back(inputs.back().in(engine));
  }
  return race(engine, [&](Trial& trial) {
    const flow::Array expression = workload.express(arrays, trial.runner());
    const example::Floats result = example::allocate(expression.shape());
    trial.run({{expression, result.span()}});
    return workload.check(inputs, result);
  });
}

bool race_pagerank(const flow::Engine& engine, std::uint64_t bytes) {
  const example::Web web(bytes, 32);
  return race(engine, [&](Trial& trial) {
    std::vector<float> ranks(web.pages());
    trial.run({{example::rank_pages(engine, web.in(engine), trial.runner()), span_of(ranks)}});
    return check_ranks(web, ranks);
  });
}

bool race_group_by(const flow::Engine& engine, std::uint64_t bytes) {
  const example::Sales sales(bytes);
  return race(engine, [&](Trial& trial) {
    const flow::Pairs ranked = example::rank_customers(sales.in(engine));
    trial.report += ranked.prepare(trial.options);
    const flow::Columns columns = ranked.columns();
    std::vector<std::int64_t> totals(columns.keys.shape()[0]);
    std::vector<std::int64_t> customers(totals.size());
    trial.run({{columns.keys, span_of(totals)}, {columns.values[0], span_of(customers)}});
    return check_customers(sales, totals, customers);
  });
}

std::function<bool(const flow::Engine&, std::uint64_t)> find_race(std::string_view name) {
  for (const example::Workload* workload :
       {&example::kBlur, &example::kProduct, &example::kLogistic, &example::kPrefixSum}) {
    if (workload->name == name) return std::bind_front(race_dense, std::cref(*workload));
  }
  return name == "pagerank" ? race_pagerank : name == "group-by" ? race_group_by : nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto chosen = argc == 5 ? find_race(argv[1]) : nullptr;
    if (!chosen) {
      std::fputs("usage: out_of_core blur|product|logistic|prefix-sum|pagerank|group-by DEVICE DATA BUDGET\n", stderr);
      return 2;
    }
    const flow::Engine engine(
        {.devices = {headrace::Device::open(argv[2])}, .device_memory = {headrace::parse_size(argv[4])}});
    return chosen(engine, std::max<std::uint64_t>(headrace::parse_size(argv[3]), 1 << 20)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "out_of_core: %s\n", error.what());
    return 1;
  }
}
