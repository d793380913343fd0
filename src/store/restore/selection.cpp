#include "store/restore/selection.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"

namespace headrace::store {

Selection Selection::of(const std::vector<std::string>& paths, const GetChunk& get, const Ref& root,
                        std::string_view snapshot) {
  Selection all;
  all.everything_ = paths.empty();
  for (const std::string& path : paths) {
    Selection* selection = &all;
    Ref folder = root;
    for (const std::filesystem::path& part : std::filesystem::path(path).relative_path()) {
      if (part.empty() || part == ".") continue;
      const auto [entries, damage] = salvage_folder(get, folder);
      const Entry* entry = find_entry(entries, part.native());
      if (entry == nullptr && damage) throw Error(*damage);
      if (entry == nullptr) {
        fail(Errc::not_found, "snapshot '{}' holds no '{}'{}; give the path as 'headrace list STORE NAME' shows it",
             snapshot, path,
             selection == &all && entries.size() == 1 ? fmt::format(" (its paths start with '{}')", entries[0].name)
                                                      : "");
      }
      if (entry->kind == EntryKind::unsaved) {
        fail(Errc::not_found, "'{}' was not saved in snapshot '{}' ({}); try another snapshot", path, snapshot,
             entry->target);
      }
      folder = entry->kind == EntryKind::folder ? entry->content : Ref{};
      selection = &selection->parts_[entry->name];
    }
    selection->everything_ = true;
  }
  return all;
}

bool Selection::is_met_by(const std::vector<Entry>& entries) const {
  return !everything_ && std::all_of(parts_.begin(), parts_.end(),
                                     [&](const auto& part) { return find_entry(entries, part.first) != nullptr; });
}

std::uint64_t Selection::bytes(FolderReader& folders, const Ref& folder, std::size_t depth) const {
  std::uint64_t total = 0;
  for (const Entry& entry : folders.salvage(folder).entries) {
    const Selection* part = within(entry.name);
    if (part == nullptr) continue;
    total += entry.kind == EntryKind::folder ? part->bytes(folders, entry.content, descend(depth)) : entry.content.size;
  }
  return total;
}

}  // namespace headrace::store
