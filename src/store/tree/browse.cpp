#include "store/tree/browse.hpp"

#include "base/file.hpp"

namespace headrace::store {
namespace {

using Visit = std::function<void(const std::string&, const Entry&)>;

Ref entries_of(const Entry* entry) {
  return entry != nullptr && entry->kind == EntryKind::folder ? entry->content : Ref{};
}

void walk(const GetChunk& get, const Ref& folder, const std::string& prefix, std::size_t depth, const Visit& visit) {
  for (const Entry& entry : read_folder(get, folder)) {
    const std::string path = join_path(prefix, entry.name);
    visit(path, entry);
    if (entry.kind == EntryKind::folder) walk(get, entry.content, path, descend(depth), visit);
  }
}

std::optional<ChangeKind> compare(const Entry* from, const Entry* to) {
  if (from == nullptr) return ChangeKind::added;
  if (to == nullptr) return ChangeKind::removed;
  const bool folders = from->kind == EntryKind::folder && to->kind == EntryKind::folder;
  if (!folders && !from->same_contents(*to)) return ChangeKind::modified;
  if (from->metadata != to->metadata) return ChangeKind::metadata;
  return std::nullopt;
}

void diff(const GetChunk& get, const Ref& from_folder, const Ref& to_folder, const std::string& prefix,
          std::size_t depth, const std::function<void(const Change&)>& report) {
  const std::vector<Entry> before = read_folder(get, from_folder);
  const std::vector<Entry> after = read_folder(get, to_folder);
  for (std::size_t i = 0, j = 0; i < before.size() || j < after.size();) {
    const int order = i == before.size() ? 1 : j == after.size() ? -1 : before[i].name.compare(after[j].name);
    const std::string path = join_path(prefix, order <= 0 ? before[i].name : after[j].name);
    const Entry* from = order <= 0 ? &before[i++] : nullptr;
    const Entry* to = order >= 0 ? &after[j++] : nullptr;
    if (const std::optional<ChangeKind> kind = compare(from, to)) report({path, *kind});
    if (entries_of(from) != entries_of(to)) diff(get, entries_of(from), entries_of(to), path, descend(depth), report);
  }
}

}  // namespace

void walk_tree(const GetChunk& get, const Ref& folder, const Visit& visit) { walk(get, folder, {}, 0, visit); }

void walk_chunks(const GetChunk& get, const Ref& folder, const std::function<void(const Ref&)>& visit) {
  const auto walk_content = [&](const Ref& content) {
    walk_list(get, content, [&](const Ref& ref) {
      if (ref.level != Ref::kHole) visit(ref);
      return true;
    });
  };
  walk_content(folder);
  walk_tree(get, folder, [&](const std::string& /*path*/, const Entry& entry) { walk_content(entry.content); });
}

void diff_trees(const GetChunk& get, const Ref& from, const Ref& to, const std::function<void(const Change&)>& report) {
  diff(get, from, to, {}, 0, report);
}

}  // namespace headrace::store
