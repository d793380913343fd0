#pragma once

#include "flow/lower/job.hpp"
#include "flow/ranks.hpp"

// Every rank plans the whole job, and runs its part. So all must start from the same graph and the same machine.
namespace headrace::flow {

// Collective. Adds the other ranks' devices to the machine, and gives what tiles are cut to on all.
Sizing join_machines(Ranks& ranks, Machine& machine, std::uint64_t tile_size);
// Collective.
std::vector<Resident> gather_residents(Ranks& ranks, const std::vector<Resident>& own);
// Of the expressions and the tasks, though not of the inputs' elements, nor of functions.
std::uint64_t fingerprint(const Job& job);

}  // namespace headrace::flow
