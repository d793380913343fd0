#pragma once

#include "flow/plan/placer.hpp"

namespace headrace::flow {

// What the machine's own rank does of a draft for all ranks, with its devices numbered from 0. A message becomes a send
// or a receive.
Draft own_part(Draft all, const TaskGraph& graph, const Machine& machine);

}  // namespace headrace::flow
