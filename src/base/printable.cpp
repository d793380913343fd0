#include <array>
#include <bit>

#include <fmt/core.h>

#include "headrace/text.hpp"

namespace headrace {
namespace {

bool steers_display(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

// The length of the harmless UTF-8 character that `bytes` starts with, or 0.
std::size_t harmless_length(std::string_view bytes) {
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return steers_display(lead) ? 0 : 1;
  const std::size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > bytes.size()) return 0;
  char32_t c = lead & (0x7fU >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    c = c << 6 | (next & 0x3f);
  }
  const bool valid = c >= kSmallest[length] && c <= 0x10ffff && (c < 0xd800 || c > 0xdfff);
  return valid && !steers_display(c) ? length : 0;
}

}  // namespace

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    if (const std::size_t length = harmless_length(bytes)) {
      text += bytes.substr(0, length);
      bytes.remove_prefix(length);
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
      bytes.remove_prefix(1);
    }
  }
  return text;
}

}  // namespace headrace
