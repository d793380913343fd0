#include "cli/values.hpp"

#include <charconv>

#include <fmt/format.h>

#include <headrace/text.hpp>

namespace headrace::cli {

void refuse(const std::string& message) { throw Error(Errc::invalid_argument, message); }

// CLI11 would read "010" as eight and "-1" as a huge number.
std::uint64_t parse_count(const std::string& text, std::string_view option, std::uint64_t least, std::uint64_t most) {
  std::uint64_t count = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), count);
  if (parsed.ec != std::errc{} || parsed.ptr != text.data() + text.size() || count < least || count > most) {
    refuse(fmt::format("{} takes a whole number from {} to {}, not '{}'", option, least, most, text));
  }
  return count;
}

Parity parse_parity(const std::string& text) {
  const std::size_t plus = text.find('+');
  if (plus == std::string::npos) refuse(fmt::format("--parity takes K+M, as 10+4, not '{}'", text));
  return {static_cast<unsigned>(parse_count(text.substr(0, plus), "the K of --parity K+M", 1, 255)),
          static_cast<unsigned>(parse_count(text.substr(plus + 1), "the M of --parity K+M", 1, 255))};
}

std::uint64_t parse_bytes(const std::string& text, std::string_view option, std::uint64_t most) {
  try {
    if (const std::uint64_t size = parse_size(text); size >= 1 && size <= most) return size;
  } catch (const Error&) {
    // The message below says more.
  }
  refuse(fmt::format("{} takes a size from 1 to {} bytes, not '{}'", option, most, text));
}

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> items(1);
  for (const char c : list) c == ',' ? (void)items.emplace_back() : items.back().push_back(c);
  return items;
}

model::Work parse_work(const std::string& text) {
  std::vector<std::string> names;
  for (const model::Work work : model::kAllWork) {
    if (names.emplace_back(to_string(work)) == lower_case(text)) return work;
  }
  refuse(fmt::format("--work takes one of {}, not '{}'", fmt::join(names, ", "), text));
}

}  // namespace headrace::cli
