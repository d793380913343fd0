#pragma once

#include "flow/plan/placer.hpp"

namespace headrace::flow {

// Lays out the host tier and the spill file beneath what the devices do, and adds the reads and writes. That is all
// known by now, so every scheduler gets eviction by furthest next use here. The plan has no waits yet.
Plan stage(const Draft& draft, const TaskGraph& graph, const Machine& machine);

}  // namespace headrace::flow
