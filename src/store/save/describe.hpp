#pragma once

#include <sys/stat.h>

#include <string>

#include "base/file.hpp"
#include "store/tree/entry.hpp"

// Turns what the file system says into entries, without names or contents.
namespace headrace::store {

// Of a symlink itself. `status` came from the same path.
Entry describe(const std::string& path, const struct stat& status);
Entry describe(const PosixFile& file, const struct stat& status);

// Whether `status` shows the same file in the state that `entry`, which has its stamp, describes.
bool is_unchanged(const Entry& entry, const struct stat& status);

// False where an edit may leave the change time as it was: where there is no real one, and in memory, where writes
// through a map go unnoticed.
bool keeps_change_times(const PosixFile& on_file_system);

}  // namespace headrace::store
