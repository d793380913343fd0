#pragma once

#include <memory>
#include <string>

#include "base/draft.hpp"
#include "base/file.hpp"
#include "store/restore/tally.hpp"
#include "store/tree/entry.hpp"

// Puts entries on disk. Every call works by one name in an open folder and follows no symlink, so nothing that a
// snapshot or the destination holds can lead it elsewhere.
namespace headrace::store {

struct Place {
  std::shared_ptr<const PosixFile> folder;
  std::string path;  // Within the snapshot.
  Entry entry;
};

// Owner, attributes, mode and time of an open file or folder. What the file system refuses becomes a warning.
void apply_metadata(const PosixFile& file, const Place& place, Tally& tally);

// Makes the folder if need be, and opens it. It stays open to its owner until its metadata is applied.
PosixFile enter_folder(const PosixFile& parent, const std::string& name, bool overwrite);

// A symlink, pipe, socket or device. False, with a warning, where that is not permitted.
bool place_special(const Place& place, bool overwrite, Tally& tally);

// False where the file system will not link them.
bool place_hard_link(const Place& place, const PosixFile& first_folder, const std::string& first_name, bool overwrite);

}  // namespace headrace::store
