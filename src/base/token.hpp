#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "base/internal.hpp"

namespace headrace {

// From the kernel, and fit for keys. At most 256 bytes.
void fill_randomly(std::span<std::byte> bytes);

// 24 hex digits that nobody else will pick.
HEADRACE_INTERNAL std::string random_token();
inline constexpr std::size_t kTokenSize = 24;

}  // namespace headrace
