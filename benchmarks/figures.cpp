#include "figures.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace headrace::bench {
namespace {

std::string four_digits(double value) {
  const int before_point = value > 0 ? static_cast<int>(std::floor(std::log10(value))) + 1 : 4;
  return fmt::format("{:.{}f}", value, std::max(4 - before_point, 0));
}

}  // namespace

void report(const std::string& table, const std::string& name, std::string_view unit, std::vector<double> samples) {
  static std::string last_table;
  if (std::exchange(last_table, table) != table) fmt::print("{}\n", table);
  std::sort(samples.begin(), samples.end());
  const double median = (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
  fmt::print("  {:<48}{:>10} {}", name, four_digits(median), unit);
  if (samples.size() > 1) fmt::print(" ({} to {})", four_digits(samples.front()), four_digits(samples.back()));
  fmt::print("\n");
  std::fflush(stdout);

  const char* const path = std::getenv("FIGURES_FILE");  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  if (path == nullptr) return;
  const nlohmann::ordered_json figure{
      {"table", table},           {"name", name},          {"unit", unit}, {"median", median},
      {"least", samples.front()}, {"most", samples.back()}};
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path, std::ios::app);
  file << figure.dump() + '\n' << std::flush;
}

}  // namespace headrace::bench
