#pragma once

#include <string_view>

#include "headrace/export.hpp"

namespace headrace {

// Of the library that is loaded, as MAJOR.MINOR.PATCH.
HEADRACE_API std::string_view version();

}  // namespace headrace
