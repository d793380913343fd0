#pragma once

#include <cstddef>
#include <string>

namespace headrace {

// 24 hex digits that nobody else will pick.
std::string random_token();
inline constexpr std::size_t kTokenSize = 24;

}  // namespace headrace
