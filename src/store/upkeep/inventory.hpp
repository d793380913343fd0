#pragma once

#include "base/file.hpp"
#include "store/chunks/index.hpp"
#include "store/snapshots/catalog.hpp"

namespace headrace::store {

// The paths of the records, runs and packs. A record's may be missing.
inline std::vector<std::string> list_files(Disk& disk) {
  std::vector<std::string> paths;
  for (const std::string& key : list_keys(disk)) {
    for (const Version& version : list_version_folders(disk, key)) {
      for (const char* copy : kRecordCopies) paths.push_back(join_path(version.path(), copy));
    }
  }
  for (const std::string& run : list_runs(disk)) paths.push_back(run);
  for (const PackName& pack : list_packs(disk)) paths.push_back(pack.path());
  return paths;
}

}  // namespace headrace::store
