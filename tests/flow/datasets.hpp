#pragma once

#include <random>
#include <vector>

#include "flow/dense.hpp"
#include "headrace/flow_pairs.hpp"
#include "headrace/flow_sparse.hpp"

// The slow, plain meaning of pairs and sparse matrices, on whole numbers.
namespace headrace::test {

struct Table {
  using Row = std::vector<double>;  // The key first.
  enum class Spread { distinct, few, one_heavy, ascending, descending, all_equal };
  static constexpr int kSpreads = 6;

  // The first value is the position, so that any change of order shows.
  static Table random(std::size_t length, Spread spread, std::mt19937_64& random);

  [[nodiscard]] Table filter(const std::function<bool(const Row&)>& predicate) const;
  [[nodiscard]] Table sorted() const;
  [[nodiscard]] Table reduced(const std::vector<flow::Reducer>& reducers) const;
  [[nodiscard]] Table joined(const Table& others) const;

  [[nodiscard]] flow::Pairs in(const flow::Engine& engine, DType key_type = DType::int64) const;

  std::size_t width;
  std::vector<Row> rows;
};

// Computes all the columns in one run, and adds what that and the phases did to `report`.
testing::AssertionResult equals(const flow::Engine& engine, const flow::Pairs& pairs, const Table& expected,
                                flow::Report* report = nullptr);

struct Entries {
  enum class Pattern { even, one_long_row, banded, mostly_empty };
  static constexpr int kPatterns = 4;

  // In no order, and some at the same position.
  static Entries random(const Shape& shape, std::size_t count, Pattern pattern, std::mt19937_64& random);

  [[nodiscard]] Entries transpose() const { return {{shape[1], shape[0]}, columns, rows, values}; }
  // With a vector or a matrix.
  [[nodiscard]] Dense times(const Dense& right) const;
  [[nodiscard]] flow::SparseMatrix in(const flow::Engine& engine) const;

  Shape shape;
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> columns;
  std::vector<double> values;  // None for a pattern.
};

template <class T>
ConstArray as_array(const std::vector<T>& vector) {
  return {.type = flow::detail::type_of<T>(),
          .shape = {vector.size()},
          .data = {vector.data(), vector.size() * sizeof(T), Memory::host}};
}

}  // namespace headrace::test
