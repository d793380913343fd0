#pragma once

#include <vector>

#include "flow/run/executor.hpp"

namespace headrace::flow {

// Where kept values are intact after a run, be it whole or not. Nothing is overwritten until all that reads it has
// ended, so a value that was kept before the run always has a copy or an origin.
std::vector<Resident> find_kept(const Plan& plan, const TaskGraph& graph, const Outcome& outcome);

}  // namespace headrace::flow
