#include "store/save/scan.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/shares.hpp"
#include "base/trace.hpp"
#include "store/save/describe.hpp"
#include "store/save/exclusions.hpp"

namespace headrace::store {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kNodesInTask = 256;

std::optional<Inode> inode_at(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return Inode{status.st_dev, status.st_ino};
}

std::string last_component(const fs::path& path) {
  fs::path name = path.has_filename() ? path.filename() : path.parent_path().filename();
  std::error_code ignored;
  if (name == "." || name == "..") name = fs::canonical(path, ignored).filename();
  if (name.empty()) {
    fail(Errc::invalid_argument, "{} has no last component to restore it by; name the paths in it", path.native());
  }
  return name;
}

bool lies_within(const fs::path& path, const Inode& folder) {
  std::error_code ignored;
  // A symlink that is saved as such lies where it is, not where it points.
  fs::path at = fs::canonical(fs::is_symlink(path, ignored) ? "." / path.parent_path() : path, ignored);
  for (; at.has_relative_path(); at = at.parent_path()) {
    if (inode_at(at) == folder) return true;
  }
  return false;
}

struct Folder {
  Node* node;
  std::string path;  // Below the saved path.
  std::shared_ptr<const Exclusions> exclusions;
  Ref parent;
};

class Scanner {
 public:
  Scanner(const ScanOptions& options, ThreadPool& workers, ProgressMeter& meter)
      : options_(options), store_(inode_at(options.store_folder)), workers_(workers), meter_(meter) {}

  void scan(std::vector<Node>& roots) {
    const std::vector<Entry> before = read_parent(options_.parent);
    for (Node& root : roots) {
      bool stamps = false;
      root.attempt([&] {
        const PosixFile file = PosixFile::open(root.own_path, O_PATH | O_NOFOLLOW);
        stamps = keeps_change_times(file);
        root.describe_as(describe(root.own_path, file.status()));
      });
      const Ref parent = match(root, before, stamps);
      if (root.entry.kind != EntryKind::folder) continue;
      next_level_.push_back(
          {&root, {}, std::make_shared<Exclusions>(options_.exclude, root.own_path, root.entry.name), parent});
    }
    for (std::size_t depth = 1; !next_level_.empty(); ++depth) {
      const std::vector<Folder> level = std::exchange(next_level_, {});
      workers_.parallel_for(level.size(), [&](std::size_t i) {
        meter_.advance(0);
        if (depth == kDeepest) return level[i].node->leave_unsaved(fmt::format("lies {} folders deep", kDeepest));
        scan_folder(level[i]);
      });
    }
  }

 private:
  // A damaged parent only means more to read.
  [[nodiscard]] std::vector<Entry> read_parent(const Ref& folder) const {
    std::vector<Entry> entries;
    damage_in([&] { entries = read_folder(options_.get, folder); });
    return entries;
  }

  // Decides whether a file must be read. For a folder, gives its counterpart in the parent.
  Ref match(Node& node, const std::vector<Entry>& before, bool stamps) const {
    Entry& entry = node.entry;
    const Entry* old = find_entry(before, entry.name);
    if (old != nullptr && old->kind != entry.kind) old = nullptr;
    if (entry.kind != EntryKind::file) return old != nullptr ? old->content : Ref{};
    node.unread = !(stamps && old != nullptr && old->stamp == entry.stamp && old->inode == entry.inode &&
                    old->metadata == entry.metadata && old->content.size == entry.content.size &&
                    options_.reusable(old->content));
    if (!node.unread) entry.content = old->content;
    return {};
  }

  // Takes the name from a child that is to be left out.
  void examine(const Folder& folder, const PosixFile& opened, Node& child) const {
    std::string& name = child.entry.name;
    const auto excluded = [&](bool is_folder) {
      return folder.exclusions->match(join_path(folder.path, name), is_folder);
    };
    if (excluded(false)) return name.clear();
    child.attempt([&] {
      const std::optional<struct stat> status = opened.child_status(name);
      // One that has gone since the listing might as well have gone before it.
      if (!status || Inode{status->st_dev, status->st_ino} == store_ || (S_ISDIR(status->st_mode) && excluded(true))) {
        return name.clear();
      }
      child.describe_as(describe(opened.short_child_path(name), *status));
    });
  }

  void scan_folder(const Folder& folder) {
    Node& node = *folder.node;
    PosixFile opened;
    std::vector<std::string> names;
    const bool listed = node.attempt([&] {
      opened = PosixFile::open(node.own_path, kOpenFolder);
      const struct stat status = opened.status();
      if (Inode{status.st_dev, status.st_ino} != node.entry.inode) throw Error(Errc::io, Node::kChanged);
      names = opened.children();
    });
    if (!listed) return;

    node.children.resize(names.size());

    const std::vector<Entry> before = read_parent(folder.parent);
    const bool stamps = keeps_change_times(opened);
    std::vector<Ref> parents(names.size());
    in_shares(workers_, names.size(), kNodesInTask, [&](std::size_t first, std::size_t end) {
      meter_.advance(0);
      for (std::size_t i = first; i < end; ++i) {
        Node& child = node.children[i];
        child.entry.name = std::move(names[i]);
        child.folder = &node;
        examine(folder, opened, child);
        if (!child.entry.name.empty()) parents[i] = match(child, before, stamps);
      }
    });

    std::size_t kept = 0;
    for (std::size_t i = 0; i < parents.size(); ++i) {
      if (node.children[i].entry.name.empty()) continue;
      Node& child = node.children[kept];
      if (kept++ != i) child = std::move(node.children[i]);
      if (child.entry.kind != EntryKind::folder) continue;
      child.own_path = opened.child_path(child.entry.name);
      const std::lock_guard lock(mutex_);
      next_level_.push_back({&child, join_path(folder.path, child.entry.name), folder.exclusions, parents[i]});
    }
    node.children.resize(kept);
  }

  const ScanOptions& options_;
  const std::optional<Inode> store_;
  ThreadPool& workers_;
  ProgressMeter& meter_;
  std::mutex mutex_;
  std::vector<Folder> next_level_;
};

}  // namespace

std::vector<Node> name_paths(const std::vector<fs::path>& paths, const std::string& store_folder) {
  if (paths.empty()) fail(Errc::invalid_argument, "nothing to save; name at least one path");
  const std::optional<Inode> store = inode_at(store_folder);
  std::vector<Node> roots;
  for (const fs::path& path : paths) {
    if (struct stat status{}; ::lstat(path.c_str(), &status) != 0) {
      if (errno != ENOENT && errno != ENOTDIR) fail_system("examine", path.native());
      fail(Errc::not_found, "cannot save '{}': there is no such file or folder; check the path", path.native());
    }
    if (store && lies_within(path, *store)) {
      fail(Errc::invalid_argument, "cannot save {} into itself as {}; use a store somewhere else", path.native(),
           store_folder);
    }
    Node& root = roots.emplace_back();
    root.entry.name = last_component(path);
    root.own_path = path;
  }
  std::stable_sort(roots.begin(), roots.end(),
                   [](const Node& a, const Node& b) { return a.entry.name < b.entry.name; });
  const auto twin = std::adjacent_find(roots.begin(), roots.end(),
                                       [](const Node& a, const Node& b) { return a.entry.name == b.entry.name; });
  if (twin != roots.end()) {
    fail(Errc::invalid_argument,
         "{} and {} would both be restored as '{}'; save them separately, or save a folder that holds both",
         twin[0].own_path, twin[1].own_path, twin->entry.name);
  }
  return roots;
}

void scan(std::vector<Node>& roots, const ScanOptions& options, ThreadPool& workers, ProgressMeter& meter) {
  const TraceScope trace("scan the tree");
  Scanner(options, workers, meter).scan(roots);
}

}  // namespace headrace::store
