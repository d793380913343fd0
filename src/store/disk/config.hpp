#pragma once

#include <vector>

#include "headrace/store.hpp"
#include "store/protection/protected_disk.hpp"

namespace headrace::store {

// Nothing where the folder is absent or empty. Throws where it is anything else but a store that this version can use.
std::optional<Features> read_features(ProtectedDisk& disk);

// As that, and readies the disk for the store's files, which may need a password. Every call on a store begins so,
// since the folder may hold another store by now.
bool store_exists(ProtectedDisk& disk);
void require_store(ProtectedDisk& disk);
[[noreturn]] void fail_no_store(const Disk& disk);

// Creates the store, or finishes creating it, even while others do the same. True for the one call that created it.
// `wanted` is for a store that is not there yet.
bool prepare_for_writing(ProtectedDisk& disk, const Protection& wanted = {});

std::vector<Problem> check_config(ProtectedDisk& disk);

}  // namespace headrace::store
