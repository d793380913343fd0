#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "base/progress.hpp"
#include "base/threads.hpp"
#include "store/save/node.hpp"

namespace headrace::store {

// Checks the paths, and gives them as nodes with only a name and a path, in order.
std::vector<Node> name_paths(const std::vector<std::filesystem::path>& paths, const std::string& store_folder);

struct ScanOptions {
  std::vector<std::string> exclude;
  std::string store_folder;  // Left out.
  // The parent snapshot's root. A file is taken from there if its stamp is the same and `reusable` accepts its content.
  Ref parent;
  GetChunk get;
  std::function<bool(const Ref&)> reusable;
};

// Fills in the entries of `roots` and of everything below them, without opening any file.
void scan(std::vector<Node>& roots, const ScanOptions& options, ThreadPool& workers, ProgressMeter& meter);

}  // namespace headrace::store
