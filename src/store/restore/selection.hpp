#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/tree/browse.hpp"

namespace headrace::store {

// The part of a folder that is wanted.
class Selection {
 public:
  // Empty is everything. Throws Errc::not_found at a path that the snapshot lacks.
  static Selection of(const std::vector<std::string>& paths, const GetChunk& get, const Ref& root,
                      std::string_view snapshot);

  [[nodiscard]] bool everything() const { return everything_; }

  // Null where nothing of that entry is wanted.
  [[nodiscard]] const Selection* within(const std::string& name) const {
    if (everything_) return this;
    const auto found = parts_.find(name);
    return found == parts_.end() ? nullptr : &found->second;
  }

  // Whether all that is wanted of a folder lies within these of its entries.
  [[nodiscard]] bool is_met_by(const std::vector<Entry>& entries) const;

  // The sum of the sizes of the wanted files in folders that can be read.
  [[nodiscard]] std::uint64_t bytes(FolderReader& folders, const Ref& folder, std::size_t depth = 0) const;

 private:
  bool everything_ = false;
  std::map<std::string, Selection> parts_;
};

}  // namespace headrace::store
