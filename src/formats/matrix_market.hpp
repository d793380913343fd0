#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.hpp"
#include "base/file.hpp"
#include "base/threads.hpp"
#include "headrace/arrays.hpp"

namespace headrace::formats {

// The entries of a sparse matrix, counted from 0 and all in range. One position may have several, which add up.
struct MatrixEntries {
  std::uint64_t height = 0;
  std::uint64_t width = 0;
  DType type = DType::float64;  // Or int64.
  std::vector<std::uint32_t> rows;
  std::vector<std::uint32_t> columns;
  Bytes values;  // None for a pattern, whose entries are all 1.
};

// Gives both halves of a symmetric matrix. Reads from the file's position, so a pipe will do. What is wrong with the
// file is thrown with its line number.
MatrixEntries read_matrix_market(const PosixFile& file, ThreadPool& workers);

}  // namespace headrace::formats
