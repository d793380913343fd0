#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "store/tree/entry.hpp"

namespace headrace::store {

// Counting each path. A save of so many would need terabytes of memory.
inline constexpr std::uint64_t kMostEntries = std::uint64_t{1} << 32;

// Reads folders for a walk that takes every path. Equal folders are stored once, so a few kilobytes can hold more paths
// than any walk would finish. When it has met many entries twice, it therefore counts the tree, once, and throws
// Errc::unsupported past kMostEntries.
class FolderReader {
 public:
  FolderReader(const GetChunk& get, const Ref& root) : get_(get), root_(root) {}

  Salvage salvage(const Ref& folder);
  // As that, but throws the damage.
  std::vector<Entry> read(const Ref& folder);

 private:
  const GetChunk& get_;
  const Ref root_;
  std::set<Ref> seen_;
  std::uint64_t repeated_entries_ = 0;
  bool counted_ = false;
};

// Adds a name to a path for as long as it lives. A path for each level would take memory as the square of the depth.
class PathStep {
 public:
  PathStep(std::string& path, const std::string& name) : path_(path), size_before_(path.size()) {
    path.append(path.empty() ? "" : "/").append(name);
  }
  PathStep(const PathStep&) = delete;
  PathStep& operator=(const PathStep&) = delete;
  ~PathStep() { path_.resize(size_before_); }

 private:
  std::string& path_;
  const std::size_t size_before_;
};

// Visits every entry below a folder, each before what it holds.
void walk_tree(const GetChunk& get, const Ref& folder,
               const std::function<void(const std::string& path, const Entry&)>& visit);

// Visits every chunk that a folder needs, its own included, each before those that it names. What lies
// beneath a node or folder that occurs again is not visited again.
void walk_chunks(const GetChunk& get, const Ref& folder, const std::function<void(const Ref&)>& visit);

// Reads only the folders that differ.
void diff_trees(const GetChunk& get, const Ref& from, const Ref& to, const std::function<void(const Change&)>& report);

}  // namespace headrace::store
