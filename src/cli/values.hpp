#pragma once

#include <cctype>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <headrace/internal/calibration.hpp>
#include <headrace/store.hpp>

// The values of options. A refusal is Errc::invalid_argument, and says what is allowed.
namespace headrace::cli {

[[noreturn]] void refuse(const std::string& message);

std::uint64_t parse_count(const std::string& text, std::string_view option, std::uint64_t least, std::uint64_t most);
// From 1 byte.
std::uint64_t parse_bytes(const std::string& text, std::string_view option, std::uint64_t most);
Parity parse_parity(const std::string& text);
model::Work parse_work(const std::string& text);

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

// At commas.
std::vector<std::string> split(const std::string& list);

}  // namespace headrace::cli
