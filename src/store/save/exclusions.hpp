#pragma once

#include <string>
#include <vector>

namespace headrace::store {

// The globs of SaveOptions::exclude, as they apply below one saved path. No wildcard is ever tried against that path or
// the folders above it, or a careless glob would leave the snapshot empty.
class Exclusions {
 public:
  Exclusions(const std::vector<std::string>& globs, const std::string& given_path, const std::string& saved_name);

  // `path` is relative to the saved path.
  [[nodiscard]] bool match(const std::string& path, bool is_folder) const;

 private:
  struct Rule {
    std::vector<std::string> parts;
    bool only_folders;
  };

  std::vector<Rule> rules_;
};

}  // namespace headrace::store
