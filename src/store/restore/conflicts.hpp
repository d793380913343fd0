#pragma once

#include "base/file.hpp"
#include "store/restore/selection.hpp"

namespace headrace::store {

// Throws Errc::already_exists if restoring `root` into `destination` would destroy what it may not. Changes nothing.
void require_no_conflicts(const GetChunk& get, const Ref& root, const Selection& selection,
                          const PosixFile& destination, bool overwrite, const std::string& store_folder);

}  // namespace headrace::store
