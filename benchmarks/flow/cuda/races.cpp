// The dataflow engine on a GPU, beside its own floors and its peers. Data is pinned float32.
// Usage: headrace_flow_benchmarks [swapping] [fitting] [staged] [beyond] [planned] [WORKLOAD...] [BUDGET]

#include <cctype>
#include <filesystem>
#include <optional>
#include <set>

#include "device/backend.hpp"
#include "flow/cuda/peers.hpp"
#include "flow/run/local_runtime.hpp"
#include "race.hpp"

namespace headrace::bench {
namespace {

using example::Workload;
using flow::Part;
using flow::Scheduler;

const Workload kOnePass{
    "one pass", [](std::uint64_t bytes) { return std::vector<Shape>(2, {bytes / 2 / sizeof(float)}); },
    [](const std::vector<flow::Array>& inputs, const example::Run& /*run*/) { return inputs[0] * inputs[1] + 1; },
    [](const std::vector<Floats>& inputs, const Floats& result) {
      for (std::uint64_t i = 0; i < result.size(); ++i) {
        if (result[i] != inputs[0][i] * inputs[1][i] + 1) return false;
      }
      return true;
    }};
const Workload kFunctorBlur{"blur, functor", example::kBlur.shapes, blur_by_functor, example::kBlur.check};

// A workload's inputs and result, end to end in pinned memory.
class Data {
 public:
  Data(const Workload& workload, std::uint64_t bytes, device::Arena& pinned) : workload(workload) {
    std::vector<Shape> shapes = workload.shapes(bytes);
    shapes.push_back(shapes.back());
    std::uint64_t used = 0;
    for (const Shape& shape : shapes) {
      Floats& floats = inputs.emplace_back(Floats{shape});
      floats.data = {std::shared_ptr<void>(),
                     reinterpret_cast<float*>(pinned.span().subspan(used, floats.size() * sizeof(float)).data())};
      used += round_up(floats.span().size(), 4 * kKiB);
      example::fill_with_noise(floats, inputs.size());
    }
    result = inputs.back();
    inputs.pop_back();
  }

  [[nodiscard]] std::vector<flow::Array> in(const flow::Engine& engine) const {
    std::vector<flow::Array> arrays;
    arrays.reserve(inputs.size());
    for (const Floats& input : inputs) arrays.push_back(input.in(engine));
    return arrays;
  }

  void spoil() const { example::fill_with_noise(result, 0); }
  void check(std::string_view who) const {
    if (!workload.check(inputs, result)) throw std::runtime_error(fmt::format("{}: {} is wrong", workload.name, who));
  }
  [[nodiscard]] std::uint64_t fingerprint() const {
    std::atomic<std::uint64_t> sum = 0;
    example::in_parallel(result.size(), [&](std::uint64_t first, std::uint64_t end) {
      std::uint64_t own = 0;
      for (std::uint64_t i = first; i < end; ++i) own += std::bit_cast<std::uint32_t>(result[i]) * (2 * i + 1);
      sum += own;
    });
    return sum;
  }

  const Workload& workload;
  std::vector<Floats> inputs;
  Floats result;
};

struct Totals {
  std::uint64_t moved = 0;
  double expected = 0;
  double planning = 0;
  double executing = 0;
};

// Without a destination, the result stays in the engine.
Totals run(const Workload& workload, const std::vector<flow::Array>& inputs, std::optional<Span> to,
           Scheduler scheduler = Scheduler::planned, Part part = Part::whole) {
  Totals totals;
  const auto step = [&](const std::vector<flow::Output>& outputs) {
    const flow::Report report =
        dynamic_cast<flow::LocalRuntime&>(*inputs[0].node()->runtime).run(outputs, {scheduler}, part);
    totals = {totals.moved + report.bytes_moved, totals.expected + report.expected_seconds,
              totals.planning + report.planning_seconds, totals.executing + report.seconds - report.planning_seconds};
    // Half a run computes rubbish, which must not pass for convergence.
    if (const Span* number = std::get_if<Span>(&outputs.back().to);
        part != Part::whole && number != nullptr && number->size() == sizeof(float)) {
      *reinterpret_cast<float*>(number->data()) = 1;
    }
  };
  const flow::Array result = workload.express(inputs, step);
  to ? step({{result, *to}}) : step({{result.keep()}});
  return totals;
}

// As the documentation states them, and without the engine's help.
double least_bytes(const Data& data, std::uint64_t budget) {
  double bytes = data.result.span().size();
  for (const Floats& input : data.inputs) bytes += input.span().size();
  if (&data.workload == &example::kLogistic) return bytes + (example::kLogisticSteps - 1) * (bytes - budget);
  if (&data.workload != &example::kProduct) return bytes;
  return std::max(bytes, 2 * std::pow(data.result.shape[0], 3) / std::sqrt(budget / sizeof(float)) * sizeof(float));
}

double alone(const Data& data, const std::vector<flow::Array>& inputs, Part part) {
  const auto once = [&] { return run(data.workload, inputs, data.result.span(), Scheduler::planned, part).executing; };
  return std::min(once(), once());
}

std::vector<Rival> list_peers(const Data& data) {
  std::vector<Rival> peers;
  for (const int block : {4096, 6144, 8192}) {
    if (&data.workload == &example::kProduct)
      peers.push_back(
          {fmt::format("cuBLASXt, blocks of {}", block), cublas_xt_product(data.inputs, data.result, block)});
  }
  for (const std::uint64_t piece : {4 * kMiB, 16 * kMiB, 64 * kMiB}) {
    for (const unsigned buffers : {2, 3}) {
      if (&data.workload == &kOnePass)
        peers.push_back({fmt::format("{} buffers of {}", buffers, format_size(piece)),
                         buffered_pass(data.inputs, data.result, piece, buffers)});
    }
  }
  return peers;
}

void race_swapping(const Data& data, const flow::Engine& engine, double ratio, bool planned_only) {
  constexpr std::array kSchedulers{Scheduler::planned, Scheduler::victream, Scheduler::victream_ready_only,
                                   Scheduler::data_aware, Scheduler::fifo};
  const std::vector<flow::Array> inputs = data.in(engine);
  std::vector<Rival> rivals;
  std::vector<Totals> totals;
  std::set<std::uint64_t> fingerprints;
  for (const Scheduler scheduler : std::span(kSchedulers).first(planned_only ? 1 : kSchedulers.size())) {
    data.spoil();
    totals.push_back(run(data.workload, inputs, data.result.span(), scheduler));
    fingerprints.insert(data.fingerprint());
    rivals.push_back({std::string(to_string(scheduler)),
                      [&, scheduler] { run(data.workload, inputs, data.result.span(), scheduler); }});
  }
  if (fingerprints.size() != 1) throw std::runtime_error("the schedulers disagree");
  data.check("the engine");
  for (Rival& peer : list_peers(data)) {
    peer.run();
    rivals.push_back(std::move(peer));
  }
  // One that takes seconds varies little, and runs once.
  for (int turn = 0; turn < 3; ++turn) {
    for (Rival& rival : rivals) {
      if (turn == 0 || rival.seconds.front() < 1) rival.seconds.push_back(time(rival.run));
    }
  }
  for (Rival& rival : rivals) std::sort(rival.seconds.begin(), rival.seconds.end());

  const double compute = alone(data, inputs, Part::compute);
  const double transfers = alone(data, inputs, Part::transfers);
  const double least = least_bytes(data, engine.budgets().device_memory[0]);
  const std::string table = fmt::format("{}, {} times the budget", data.workload.name, ratio);
  report_times(table, rivals, "ms");
  report(table, "its kernels alone", "ms", {1e3 * compute});
  report(table, "its transfers alone", "ms", {1e3 * transfers});
  report(table, "expected", "ms", {1e3 * totals[0].expected});
  for (std::size_t i = 0; i < totals.size(); ++i) {
    report(table, rivals[i].name + ", moved", "of the least", {totals[i].moved / least});
  }
}

void race_fitting(const Data& data, const flow::Engine& engine) {
  const Plain plain = plain_cuda(data.workload.name, data.inputs, data.result);
  const std::vector<flow::Array> inputs = data.in(engine);
  // Of views of their own, or the other runs would find them kept too.
  std::vector<flow::Array> kept = data.in(engine);
  for (flow::Array& input : kept) input = input.keep();
  run(data.workload, kept, data.result.span());
  data.check("the engine");
  std::vector<Rival> rivals{
      {"plain CUDA, from and to the host", [&] { plain.upload(), plain.compute(), plain.download(); }},
      {"from and to the host", [&] { run(data.workload, inputs, data.result.span()); }},
      {"plain CUDA, all on the GPU", plain.compute},
      {"all on the GPU", [&] { run(data.workload, kept, std::nullopt); }}};
  race(rivals, 5);
  const std::string table = fmt::format("{}, within the budget", data.workload.name);
  report_times(table, rivals, "ms");
  report(table, "of that, planning", "ms", {1e3 * run(data.workload, kept, std::nullopt).planning});
}

// Inputs that pass through the host tier.
void race_staged(const flow::Engine& engine, std::uint64_t bytes) {
  const Floats floats = example::allocate({bytes / sizeof(float)});
  example::fill_with_noise(floats, 1);
  const std::filesystem::path path = std::filesystem::temp_directory_path() / "headrace-flow-benchmark.npy";
  const flow::Report saved = engine.save(floats.in(engine)*2, path);
  const flow::Array file = engine.open(path);
  std::filesystem::remove(path);
  std::vector<Rival> rivals{
      {"sum of memory that is not pinned", [&] { (void)engine.compute<float>(floats.in(engine).sum()); }},
      {"sum of a cached file", [&] { (void)engine.compute<float>(file.sum()); }}};
  race(rivals, 3);
  const std::string table = sized("Through the host tier", bytes);
  report_rates(table, rivals, bytes);
  report(table, "saving to a file, synced", "GB/s", {bytes / saved.seconds / 1e9});
}

void run_beyond(const Device& gpu) {
  const std::uint64_t bytes = gpu.backend().unspent_budget() / 8 * 9;
  const std::unique_ptr<device::Arena> pinned = gpu.backend().make_arena(bytes + kGiB, Memory::host);
  pinned->grow_to(bytes + kGiB);
  const Data data(example::kLogistic, bytes, *pinned);
  const flow::Engine engine({.devices = {gpu}});
  const std::vector<flow::Array> inputs = data.in(engine);
  const double transfers =
      run(data.workload, inputs, data.result.span(), Scheduler::planned, Part::transfers).executing;
  Totals totals;
  const double seconds = time([&] { totals = run(data.workload, inputs, data.result.span()); });
  data.check("the engine");
  const std::uint64_t budget = engine.budgets().device_memory[0];
  const std::string table = fmt::format("logistic, {} in a budget of {}", format_size(bytes), format_size(budget));
  report(table, "planned", "s", {seconds});
  report(table, "its transfers alone", "s", {transfers});
  report(table, "moved", "of the least", {totals.moved / least_bytes(data, budget)});
}

void run_all(const std::set<std::string>& words) {
  const std::vector<const Workload*> all{&example::kBlur,     &kFunctorBlur,        &example::kProduct,
                                         &example::kLogistic, &example::kPrefixSum, &kOnePass};
  const auto has = [&](const char* word) { return words.contains(word); };
  const bool every_part = !has("swapping") && !has("fitting") && !has("staged") && !has("beyond");
  const bool every_workload =
      std::none_of(all.begin(), all.end(), [&](const Workload* each) { return has(each->name); });
  const std::uint64_t budget =
      !words.empty() && std::isdigit(words.begin()->front()) != 0 ? parse_size(*words.begin()) : 2 * kGiB;
  const Device gpu = Device::open("cuda");
  fmt::print("{}, with a budget of {}\n", gpu.backend().model(), format_size(budget));
  if (every_part || has("swapping") || has("fitting")) {
    const std::unique_ptr<device::Arena> pinned = gpu.backend().make_arena(9 * budget, Memory::host);
    pinned->grow_to(9 * budget);
    const flow::Engine capped({.devices = {gpu}, .device_memory = {budget}});
    for (const Workload* workload : all) {
      for (const double ratio : {1.25, 2.0, 4.0}) {
        if ((every_part || has("swapping")) && (every_workload || has(workload->name)) && workload != &kFunctorBlur) {
          race_swapping(Data(*workload, ratio * budget, *pinned), capped, ratio, has("planned"));
        }
      }
    }
    for (const Workload* workload : all) {
      if ((every_part || has("fitting")) && (every_workload || has(workload->name))) {
        race_fitting(Data(*workload, 4 * budget, *pinned), flow::Engine({.devices = {gpu}}));
      }
    }
  }
  if (every_part || has("staged")) race_staged(flow::Engine({.devices = {gpu}, .device_memory = {budget}}), 2 * budget);
  if (has("beyond")) run_beyond(gpu);
}

}  // namespace
}  // namespace headrace::bench

int main(int argc, char** argv) {
  try {
    headrace::bench::run_all({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
