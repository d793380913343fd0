// The file holds one choice a line: operation, size, route, piece, bytes a second, and then the device's name.

#include "transfer/tuning/memory.hpp"

#include <algorithm>
#include <mutex>
#include <sstream>
#include <tuple>

#include <fmt/core.h>

#include "base/cache.hpp"
#include "transfer/plan.hpp"

namespace headrace {
namespace {

std::optional<TunedChoice> parse_line(const std::string& line) {
  std::istringstream words(line);
  words.imbue(std::locale::classic());
  TunedChoice choice;
  std::string route;
  words >> choice.operation >> choice.size_bytes >> route >> choice.piece_bytes >> choice.bytes_per_second >> std::ws;
  const std::optional<Route> parsed = transfer::parse_route(route);
  if (!std::getline(words, choice.device) || !parsed) return std::nullopt;
  choice.route = *parsed;
  return choice;
}

auto key(const TunedChoice& choice) { return std::tie(choice.device, choice.operation, choice.size_bytes); }

}  // namespace

std::vector<TunedChoice> list_tuning() {
  std::vector<TunedChoice> choices;
  for (const std::string& line : read_cache({})) {
    if (auto choice = parse_line(line)) choices.push_back(std::move(*choice));
  }
  return choices;
}

void transfer::remember(const TunedChoice& choice) noexcept try {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::vector<TunedChoice> choices = list_tuning();
  // Whatever else the path names, such as somebody's notes, is not ours to replace.
  if (choices.empty() && !read_cache({}).empty()) return;
  std::erase_if(choices, [&](const TunedChoice& old) { return key(old) == key(choice); });
  choices.push_back(choice);
  std::sort(choices.begin(), choices.end(), [](const auto& left, const auto& right) { return key(left) < key(right); });

  std::vector<std::string> lines;
  lines.reserve(choices.size());
  for (const TunedChoice& each : choices) {
    lines.push_back(fmt::format("{} {} {} {} {} {}", each.operation, each.size_bytes, headrace::to_string(each.route),
                                each.piece_bytes, each.bytes_per_second, each.device));
  }
  write_cache({}, lines);
} catch (const std::exception&) {
}

}  // namespace headrace
