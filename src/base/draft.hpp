#pragma once

#include <string>

#include "base/file.hpp"

namespace headrace {

// A name beside the final one, under which an entry is put together. It is removed unless it is committed.
class Draft {
 public:
  static constexpr std::string_view kPrefix = ".headrace-";

  // The label follows the prefix.
  explicit Draft(const PosixFile& folder, std::string_view label = {});
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  [[nodiscard]] const std::string& name() const { return name_; }
  void commit(const std::string& final_name, bool overwrite);

 private:
  const PosixFile& folder_;
  std::string name_;
};

}  // namespace headrace
