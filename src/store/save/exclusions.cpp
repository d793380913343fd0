#include "store/save/exclusions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>

namespace headrace::store {
namespace {

using Parts = std::vector<std::string>;

Parts split(const std::filesystem::path& path) {
  Parts parts;
  for (const std::filesystem::path& part : path.relative_path()) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

bool matches(std::span<const std::string> glob, std::span<const std::string> path) {
  if (glob.empty() || path.empty()) return glob.empty() && path.empty();
  if (glob[0] != "**") {
    return ::fnmatch(glob[0].c_str(), path[0].c_str(), 0) == 0 && matches(glob.subspan(1), path.subspan(1));
  }
  return glob.size() == 1 || matches(glob.subspan(1), path) || matches(glob, path.subspan(1));
}

}  // namespace

Exclusions::Exclusions(const std::vector<std::string>& globs, const std::string& given_path,
                       const std::string& saved_name) {
  std::error_code ignored;
  const std::array prefixes = {split(given_path), split(std::filesystem::absolute(given_path, ignored)),
                               Parts{saved_name}};
  for (const std::string& glob : globs) {
    Parts parts = split(glob);
    if (parts.empty()) continue;
    const bool only_folders = glob.ends_with('/');
    for (const Parts& prefix : prefixes) {
      const auto [rest, prefix_end] = std::mismatch(parts.begin(), parts.end(), prefix.begin(), prefix.end());
      if (prefix_end == prefix.end()) rules_.push_back({{rest, parts.end()}, only_folders});
    }
    if (!glob.starts_with('/') && !glob.starts_with("./")) parts.insert(parts.begin(), "**");
    rules_.push_back({parts, only_folders});
  }
}

bool Exclusions::match(const std::string& path, bool is_folder) const {
  if (rules_.empty()) return false;
  const Parts parts = split(path);
  return std::any_of(rules_.begin(), rules_.end(),
                     [&](const Rule& rule) { return (is_folder || !rule.only_folders) && matches(rule.parts, parts); });
}

}  // namespace headrace::store
