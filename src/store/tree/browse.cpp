#include "store/tree/browse.hpp"

#include <map>

#include "base/error.hpp"

namespace headrace::store {
namespace {

using Visit = std::function<void(const std::string&, const Entry&)>;

Ref entries_of(const Entry* entry) {
  return entry != nullptr && entry->kind == EntryKind::folder ? entry->content : Ref{};
}

// With fewer, counting would cost more than it could save.
constexpr std::uint64_t kMostUncountedRepeats = 1 << 14;

std::uint64_t count_entries(const GetChunk& get, const Ref& folder, std::size_t depth,
                            std::map<Ref, std::uint64_t>& counted) {
  if (const auto known = counted.find(folder); known != counted.end()) return known->second;
  std::uint64_t count = 0;
  std::vector<Ref> inner;
  // The walk itself reports damage, when it gets there.
  for (const Entry& entry : salvage_folder(get, folder).entries) {
    ++count;
    if (entry.kind == EntryKind::folder) inner.push_back(entry.content);
  }
  for (const Ref& each : inner) {
    count += count_entries(get, each, descend(depth), counted);
    if (count > kMostEntries) fail(Errc::unsupported, "the snapshot holds more than {} entries", kMostEntries);
  }
  return counted[folder] = count;
}

struct EntryWalk {
  void walk(const Ref& folder, std::size_t depth) {
    for (const Entry& entry : folders.read(folder)) {
      const PathStep step(path, entry.name);
      visit(path, entry);
      if (entry.kind == EntryKind::folder) walk(entry.content, descend(depth));
    }
  }

  FolderReader folders;
  const Visit& visit;
  std::string path = {};
};

struct ChunkWalk {
  void walk_content(const Ref& content) {
    walk_list(get, content, [&](const Ref& ref) {
      if (ref.level != Ref::kHole) visit(ref);
      return ref.is_node() && nodes.insert(ref).second;
    });
  }

  void walk_folder(const Ref& folder, std::size_t depth) {
    if (!folders.insert(folder).second) return;
    walk_content(folder);
    for (const Entry& entry : read_folder(get, folder)) {
      entry.kind == EntryKind::folder ? walk_folder(entry.content, descend(depth)) : walk_content(entry.content);
    }
  }

  const GetChunk& get;
  const std::function<void(const Ref&)>& visit;
  // Apart, because the same bytes may be a folder in one place and a file in another.
  std::set<Ref> folders = {};
  std::set<Ref> nodes = {};
};

std::optional<ChangeKind> compare(const Entry* from, const Entry* to) {
  if (from == nullptr) return ChangeKind::added;
  if (to == nullptr) return ChangeKind::removed;
  const bool folders = from->kind == EntryKind::folder && to->kind == EntryKind::folder;
  if (!folders && !from->same_contents(*to)) return ChangeKind::modified;
  if (from->metadata != to->metadata) return ChangeKind::metadata;
  return std::nullopt;
}

struct Diff {
  void walk(const Ref& from_folder, const Ref& to_folder, std::size_t depth) {
    const std::vector<Entry> before = from_folders.read(from_folder);
    const std::vector<Entry> after = to_folders.read(to_folder);
    for (std::size_t i = 0, j = 0; i < before.size() || j < after.size();) {
      const int order = i == before.size() ? 1 : j == after.size() ? -1 : before[i].name.compare(after[j].name);
      const PathStep step(path, order <= 0 ? before[i].name : after[j].name);
      const Entry* from = order <= 0 ? &before[i++] : nullptr;
      const Entry* to = order >= 0 ? &after[j++] : nullptr;
      if (const std::optional<ChangeKind> kind = compare(from, to)) report({path, *kind});
      if (entries_of(from) != entries_of(to)) walk(entries_of(from), entries_of(to), descend(depth));
    }
  }

  FolderReader from_folders;
  FolderReader to_folders;
  const std::function<void(const Change&)>& report;
  std::string path = {};
};

}  // namespace

Salvage FolderReader::salvage(const Ref& folder) {
  Salvage found = salvage_folder(get_, folder);
  if (!counted_ && !seen_.insert(folder).second &&
      (repeated_entries_ += found.entries.size()) > kMostUncountedRepeats) {
    seen_.clear();
    std::map<Ref, std::uint64_t> counted;
    count_entries(get_, root_, 0, counted);
    counted_ = true;
  }
  return found;
}

std::vector<Entry> FolderReader::read(const Ref& folder) {
  Salvage found = salvage(folder);
  if (found.damage) throw Error(*found.damage);
  return std::move(found.entries);
}

void walk_tree(const GetChunk& get, const Ref& folder, const Visit& visit) {
  EntryWalk{{get, folder}, visit}.walk(folder, 0);
}

void walk_chunks(const GetChunk& get, const Ref& folder, const std::function<void(const Ref&)>& visit) {
  ChunkWalk{get, visit}.walk_folder(folder, 0);
}

void diff_trees(const GetChunk& get, const Ref& from, const Ref& to, const std::function<void(const Change&)>& report) {
  Diff{{get, from}, {get, to}, report}.walk(from, to, 0);
}

}  // namespace headrace::store
