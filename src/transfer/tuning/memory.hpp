#pragma once

#include <optional>
#include <string_view>

#include "headrace/transfer.hpp"

namespace headrace::transfer {

// Adds to what list_tuning gives. It is only a cache, so a failure, or losing a race with another process, is ignored.
void remember(const TunedChoice& choice) noexcept;

// In any letter case.
std::optional<Route> parse_route(std::string_view name);

}  // namespace headrace::transfer
