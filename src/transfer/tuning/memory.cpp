// The file holds one choice a line: operation, size, route, piece, bytes a second, and then the device's name.

#include "transfer/tuning/memory.hpp"

#include <algorithm>
#include <fstream>
#include <mutex>
#include <random>
#include <sstream>
#include <tuple>

#include <fmt/core.h>

#include "base/environment.hpp"
#include "transfer/plan.hpp"

namespace headrace {
namespace {

// Empty where nothing is to be remembered.
std::filesystem::path memory_path() {
  if (const auto path = environment("HEADRACE_TUNING")) return *path == "off" ? "" : *path;
  if (const auto cache = environment("XDG_CACHE_HOME")) return *cache + "/headrace/tuning";
  if (const auto home = environment("HOME")) return *home + "/.cache/headrace/tuning";
  return {};
}

std::optional<TunedChoice> parse_line(const std::string& line) {
  std::istringstream words(line);
  words.imbue(std::locale::classic());
  TunedChoice choice;
  std::string route;
  words >> choice.operation >> choice.size_bytes >> route >> choice.piece_bytes >> choice.bytes_per_second >> std::ws;
  const std::optional<Route> parsed = transfer::parse_route(route);
  if (!std::getline(words, choice.device, '\r') || !parsed) return std::nullopt;
  choice.route = *parsed;
  return choice;
}

auto key(const TunedChoice& choice) { return std::tie(choice.device, choice.operation, choice.size_bytes); }

}  // namespace

std::vector<TunedChoice> list_tuning() {
  std::vector<TunedChoice> choices;
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(memory_path(), ignored)) return choices;
  std::ifstream file(memory_path());
  for (std::string line; std::getline(file, line);) {
    if (auto choice = parse_line(line)) choices.push_back(std::move(*choice));
  }
  return choices;
}

void transfer::remember(const TunedChoice& choice) noexcept try {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::filesystem::path path = memory_path();
  std::vector<TunedChoice> choices = list_tuning();
  // Whatever else the path names, /dev/null or somebody's notes, is not ours to replace.
  if (path.empty() || (choices.empty() && exists(path) && !(is_regular_file(path) && is_empty(path)))) return;
  std::erase_if(choices, [&](const TunedChoice& old) { return key(old) == key(choice); });
  choices.push_back(choice);
  std::sort(choices.begin(), choices.end(), [](const auto& left, const auto& right) { return key(left) < key(right); });

  create_directories(absolute(path).parent_path());
  const std::filesystem::path draft = fmt::format("{}.{:x}", path.native(), std::random_device()());
  std::ofstream file(draft);
  for (const TunedChoice& each : choices) {
    file << fmt::format("{} {} {} {} {} {}\n", each.operation, each.size_bytes, headrace::to_string(each.route),
                        each.piece_bytes, each.bytes_per_second, each.device);
  }
  file.close();
  std::error_code error;
  if (file) rename(draft, path, error);
  if (!file || error) remove(draft);
} catch (const std::exception&) {
}

}  // namespace headrace
