#pragma once

#include <span>

#include "headrace/flow.hpp"

namespace headrace::flow {

// From each rank's report of one run.
Report join_ranks(std::span<const Report> reports);

}  // namespace headrace::flow
