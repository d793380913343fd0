#pragma once

#include <vector>

#include "headrace/store.hpp"
#include "store/disk/disk.hpp"

namespace headrace::store {

// False where the folder is absent or empty. Throws where it is anything else but a store that this version can use.
bool store_exists(Disk& disk);
void require_store(Disk& disk);

// Creates the store, or finishes creating it, even while others do the same. True for the one call that created it.
bool prepare_for_writing(Disk& disk);

std::vector<Problem> check_config(Disk& disk);

}  // namespace headrace::store
