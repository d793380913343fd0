#pragma once

#include "headrace/execution.hpp"
#include "store/disk/lease.hpp"

namespace headrace::store {

// A gc of only the packs that have a note of damage. Gives the paths of those that it could delete.
std::vector<std::string> replace_damaged_packs(Disk& disk, Lease& lease, const Execution& execution);

}  // namespace headrace::store
