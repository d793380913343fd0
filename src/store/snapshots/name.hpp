#pragma once

#include <string>
#include <string_view>

#include "store/disk/disk.hpp"

namespace headrace::store {

// [SERIES/]LABEL, split at the last slash.
struct Name {
  // Throws Errc::invalid_argument, saying what a name may hold. The label may be empty.
  static Name parse(std::string_view text);

  [[nodiscard]] std::string text() const { return series.empty() ? label : series + '/' + label; }
  [[nodiscard]] bool is_latest() const { return label == "latest"; }

  // The snapshot's folder is named by hashes, so that any name suits any file system. The folders of one series start
  // alike.
  [[nodiscard]] std::string key(const Disk& disk) const;
  [[nodiscard]] std::string series_prefix(const Disk& disk) const;

  std::string series;
  std::string label;
};

bool is_key(std::string_view text);

}  // namespace headrace::store
