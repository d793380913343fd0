#include <algorithm>
#include <cctype>
#include <limits>

#include "base/error.hpp"
#include "headrace/text.hpp"

namespace headrace {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr std::string_view kPrefixes = "kmgtpe";

// 0 for a spelling that is no unit.
std::uint64_t unit_bytes(std::string unit) {
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = kPrefixes.find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "i" || rest == "ib" || rest == "b")) return 0;
  std::uint64_t bytes = 1;
  for (std::size_t i = 0; i <= power; ++i) bytes *= rest == "b" ? 1000 : 1024;
  return bytes;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::string_view size = trimmed(text);
  const std::string_view number = size.substr(0, size.find_first_not_of("0123456789."));
  const std::uint64_t unit = unit_bytes(std::string(trimmed(size.substr(number.size()))));
  const auto points = static_cast<std::size_t>(std::count(number.begin(), number.end(), '.'));
  // "4.096" may be somebody's four thousand, so a fraction needs a unit.
  if (unit == 0 || points == number.size() || points > (unit == 1 ? 0 : 1)) {
    fail(Errc::invalid_argument, "'{}' is not a size; write it like 4096, 64k, 64KiB or 1.5 GB", text);
  }

  const std::string_view whole = number.substr(0, number.find('.'));
  Wide bytes = 0;
  for (std::size_t i = number.size(); i > whole.size() + 1; --i) {
    bytes = (bytes + Wide{unit} * (number[i - 1] - '0')) / 10;
  }
  Wide units = 0;
  for (const char digit : whole) units = std::min(units * 10 + (digit - '0'), Wide{1} << 64);
  bytes += units * unit;
  if (bytes > std::numeric_limits<std::uint64_t>::max()) {
    fail(Errc::invalid_argument, "the size '{}' is too large", text);
  }
  return static_cast<std::uint64_t>(bytes);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  std::size_t power = 0;
  for (; value >= 1023.5; value /= 1024) ++power;
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f} {}iB", value, decimals, static_cast<char>(std::toupper(kPrefixes[power])));
}

}  // namespace headrace
