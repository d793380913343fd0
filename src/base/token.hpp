#pragma once

#include <cstddef>
#include <string>

#include "base/internal.hpp"

namespace headrace {

// 24 hex digits that nobody else will pick.
HEADRACE_INTERNAL std::string random_token();
inline constexpr std::size_t kTokenSize = 24;

}  // namespace headrace
