#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "headrace/export.hpp"
#include "headrace/flow.hpp"

namespace headrace::flow {

// An immutable matrix of fewer than 2^32 rows and columns. It lies in host memory, and goes to the devices in parts
// with equal numbers of entries. Entries at one position add up. Copies are cheap, and any thread may use one.
class HEADRACE_API SparseMatrix {
 public:
  // A Matrix Market file. Reals are float64 and integers int64; the ones of a pattern are float64, and take no memory.
  static SparseMatrix open(const Engine& engine, const std::filesystem::path& path);

  // These take vectors in host memory without gaps. Indices are integers of 32 or 64 bits, in any order, and are
  // checked. Without values, all are a float64 1. Compressed rows: row r has the entries from offsets[r] up to
  // offsets[r + 1]. The columns and values are not copied, so they are on the terms of Engine::view.
  static SparseMatrix from_rows(const Engine& engine, const Shape& shape, const ConstArray& offsets,
                                const ConstArray& columns, const std::optional<ConstArray>& values,
                                std::shared_ptr<const void> owner = {});
  // Copies them.
  static SparseMatrix from_entries(const Engine& engine, const Shape& shape, const ConstArray& rows,
                                   const ConstArray& columns, const std::optional<ConstArray>& values);

  [[nodiscard]] DType type() const;
  [[nodiscard]] const Shape& shape() const;
  // How many entries are stored, as in SciPy.
  [[nodiscard]] std::uint64_t nnz() const;

  // Values are converted on the device. A pattern still has none.
  [[nodiscard]] SparseMatrix astype(DType type) const;
  // Makes a second copy in host memory, the first time that it is called.
  [[nodiscard]] SparseMatrix transpose() const;
  // As Array::keep, for a matrix that several runs use.
  [[nodiscard]] SparseMatrix keep() const;

  // For the library's own layers; the type is not public.
  struct State;
  explicit SparseMatrix(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  [[nodiscard]] const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

// With a vector or a matrix. A row is summed in 64 bits, and rounded once for each part that it lies in.
HEADRACE_API Array matmul(const SparseMatrix& left, const Array& right);
HEADRACE_API Array matmul(const Array& left, const SparseMatrix& right);

}  // namespace headrace::flow
