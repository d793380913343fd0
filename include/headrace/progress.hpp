#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

struct Progress {
  std::string_view stage;  // One word for people, such as "saving".
  std::uint64_t done_bytes = 0;
  std::uint64_t total_bytes = 0;  // 0 while unknown.
};

}  // namespace headrace
