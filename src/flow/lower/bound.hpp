#pragma once

#include "flow/lower/job.hpp"

namespace headrace::flow {

// The bytes that any order of the job's tasks must move to and from the devices.
std::uint64_t least_traffic(const Job& job, const Machine& machine);

}  // namespace headrace::flow
