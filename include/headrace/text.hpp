#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "headrace/export.hpp"

namespace headrace {

// Reads "4096", "64k", "64KiB" or "1.5 GB", in any letter case. A bare letter and "KiB" count in 1024s, "KB" in 1000s.
// A fraction of a byte is dropped.
HEADRACE_API std::uint64_t parse_size(std::string_view text);

// For people, such as "1.50 GiB".
HEADRACE_API std::string format_size(std::uint64_t bytes);

// Writes control characters, direction overrides and bytes that are not UTF-8 as \xNN, so that a file name cannot break
// a line or steer a terminal.
HEADRACE_API std::string printable(std::string_view bytes);

}  // namespace headrace
