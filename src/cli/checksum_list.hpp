#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/algorithms.hpp"

// Lists of digests, as md5sum, sha256sum and b3sum write them.
namespace headrace::cli {

// `before`, the name and `after`. The line starts with a backslash if the name needed escapes.
std::string line_naming(std::string_view before, const std::string& name, std::string_view after = {});

struct Checksum {
  std::size_t line = 0;
  std::filesystem::path path;
  std::string digest;                      // In lower case.
  const NamedAlgorithm* tagged = nullptr;  // Where the line names its algorithm.
};

struct ChecksumList {
  std::vector<Checksum> checksums;
  std::vector<std::size_t> bad_lines;
};

// "-" is standard input. Passes over blank lines and comments.
ChecksumList read_checksum_list(const std::filesystem::path& path);

}  // namespace headrace::cli
