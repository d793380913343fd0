#include <algorithm>

#include "base/error.hpp"
#include "device/defaults.hpp"
#include "store/input/batch_reader.hpp"
#include "store/model/costs.hpp"

namespace headrace {
namespace store {
namespace {

// In GB/s, on the H100 machines of docs/performance.md.
struct Typical {
  const char* name;
  double thread;
  double gpu;
  double postprocessing;
};

constexpr std::array<Typical, model::kAllWork.size()> kTypical = {{
    {"gear", 1.0, 240, 200},
    {"blake3", 2.1, 500, 4000},
    {"md5-tree", 0.37, 500, 100},
    {"sha1-tree", 0.66, 500, 190},
    {"md5-window", 0.47, 150, 4000},
    {"sha1-window", 0.2, 80, 4000},
}};
constexpr double kThreadReads = 2.2;
constexpr double kLink = 45;

const Typical& typical(Work work) {
  const auto index = static_cast<std::size_t>(work);
  if (index >= kTypical.size()) fail(Errc::invalid_argument, "{} is not a kind of work", index);
  return kTypical[index];
}

Costs typical_costs(const Setting& setting) {
  const Typical& rates = typical(setting.work);
  const auto per_byte = [](double rate) { return 1e-9 / rate; };
  return {.start_up = setting.gpu ? 0.35 : 0.01,
          .set_up = setting.gpu ? 0.01 : 0.001,
          .buffers = setting.gpu ? 0.03 : 0.005,
          .read = per_byte(std::min(setting.threads * kThreadReads, kLink)),
          .copy_in = setting.gpu ? per_byte(kLink) : 0,
          .kernel = per_byte(setting.gpu ? rates.gpu : setting.threads * rates.thread),
          .postprocessing = per_byte(rates.postprocessing)};
}

}  // namespace

Setting setting_of(Work work, std::string_view device, unsigned threads) {
  const bool gpu = device == "cuda" || device.starts_with("cuda:");
  if (!gpu && device != "cpu") fail(Errc::invalid_argument, "'{}' is not a device; use cpu, cuda or cuda:N", device);
  return {work, gpu, device::thread_count(threads)};
}

// On a GPU the readers, the link and the thread that drives the kernels each work on a batch of their own. On the CPU
// all stages share the cores.
double flow(const Costs& costs, bool gpu) {
  const double compute = costs.kernel + costs.copy_out + costs.postprocessing;
  return gpu ? std::max({costs.read, costs.copy_in, compute}) : costs.read + compute;
}

Forecast forecast(const Setting& setting, std::uint64_t bytes, double weight) {
  const std::optional<Costs> known = recall_costs(setting);
  Costs costs = known ? *known : typical_costs(setting);
  costs.kernel *= weight;
  const auto size = static_cast<double>(bytes);
  const auto all_buffers = static_cast<double>(most_batched_bytes(setting.gpu, setting.threads));
  const double preparing = costs.set_up + costs.buffers * std::min(size / all_buffers, 1.0);
  return {.start_up = costs.start_up,
          .preprocessing = preparing + size * costs.read,
          .copy_in = size * costs.copy_in,
          .kernel = size * costs.kernel,
          .copy_out = size * costs.copy_out,
          .postprocessing = size * costs.postprocessing,
          .total = costs.start_up + preparing + size * flow(costs, setting.gpu) * costs.friction,
          .calibrated = known.has_value()};
}

}  // namespace store

std::string_view model::to_string(Work work) { return store::typical(work).name; }

model::Forecast model::forecast(Work work, std::uint64_t bytes, std::string_view device, unsigned threads) {
  return store::forecast(store::setting_of(work, device, threads), bytes, 1);
}

}  // namespace headrace
