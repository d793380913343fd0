// The file holds one calibration a line: the numbers of Costs in order, and then what they are the costs of.

#include <algorithm>
#include <cmath>
#include <sstream>

#include <fmt/core.h>

#include "base/cache.hpp"
#include "device/backend.hpp"
#include "store/model/costs.hpp"

namespace headrace::store {
namespace {

constexpr std::string_view kSuffix = "-model";
constexpr std::array kFields = {&Costs::start_up, &Costs::set_up,         &Costs::buffers,
                                &Costs::read,     &Costs::copy_in,        &Costs::kernel,
                                &Costs::copy_out, &Costs::postprocessing, &Costs::friction};

// One home folder often serves the unlike machines of a cluster. The GPU's own name would take CUDA's start to learn.
std::string subject_of(const Setting& setting) {
  static const std::string machine = device::describe_host().model;
  return fmt::format("for {} on {} with {} threads of {}", to_string(setting.work), setting.gpu ? "cuda" : "cpu",
                     setting.threads, machine);
}

}  // namespace

std::optional<Costs> recall_costs(const Setting& setting) {
  for (const std::string& line : read_cache(kSuffix)) {
    if (!line.ends_with(subject_of(setting))) continue;
    std::istringstream words(line);
    words.imbue(std::locale::classic());
    Costs costs;
    const auto take = [&](double Costs::*field) { return words >> costs.*field && costs.*field >= 0; };
    if (std::all_of(kFields.begin(), kFields.end(), take)) return costs;
  }
  return std::nullopt;
}

void remember_costs(const Setting& setting, const Costs& costs) {
  std::vector<std::string> lines = read_cache(kSuffix);
  std::erase_if(lines, [&](const std::string& line) { return line.ends_with(subject_of(setting)); });
  std::string line;
  for (const auto field : kFields) line += fmt::format("{:.4g} ", costs.*field);
  lines.push_back(line + subject_of(setting));
  write_cache(kSuffix, lines);
}

}  // namespace headrace::store
