#pragma once

#include "headrace/transfer.hpp"

namespace headrace::transfer {

// Adds to what list_tuning gives. It is only a cache, so a failure, or losing a race with another process, is ignored.
void remember(const TunedChoice& choice) noexcept;

}  // namespace headrace::transfer
