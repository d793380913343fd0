#pragma once

#include <set>
#include <string>

#include "base/file.hpp"
#include "store/chunks/pack.hpp"
#include "store/disk/layout.hpp"

// Whoever finds damage in a pack leaves a note, so that saves rely on it no more and gc replaces it. A note that is
// wrong costs only the rewriting of that pack. Reading needs no write access, so failures to write are ignored.
namespace headrace::store {

// The IDs of the packs.
inline std::set<std::string> read_damage_notes(Disk& disk) {
  std::vector<std::string> ids = disk.list(kDamaged);
  std::erase_if(ids, [](const std::string& name) { return !PackName::parse(name); });
  return {ids.begin(), ids.end()};
}

inline void write_damage_note(Disk& disk, const std::string& id) {
  try {
    disk.make_folder(kDamaged);
    disk.make_folder(join_path(kDamaged, id));
    disk.sync_folder(kDamaged);
    disk.sync_folder("");
  } catch (const Error&) {
    // The next reader that may write will find the damage too.
  }
}

inline void remove_damage_note(Disk& disk, const std::string& id) {
  try {
    disk.remove(join_path(kDamaged, id));
  } catch (const Error&) {
    // gc removes it with the pack.
  }
}

}  // namespace headrace::store
