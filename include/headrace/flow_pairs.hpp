#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "headrace/export.hpp"
#include "headrace/flow.hpp"

namespace headrace::flow {

// Vectors of one length. Keys are booleans, integers or floats, and sort as in NumPy: -0 equals 0, and NaN equals NaN
// and comes last.
struct Columns {
  Array keys;
  std::vector<Array> values = {};
};

// No real vector has it.
inline constexpr std::uint64_t kUnknownLength = 9'999'999'999'999'999;

// Result types are those of Array's reductions, and a count is int64.
enum class Reducer { sum, min, max, mean, count };

// An immutable sequence of keys, each with up to 16 values. Copies are cheap, and any thread may use one.
//
// The operators are lazy. How many pairs they give, or which tiles each result needs, depends on the data, so they run
// in phases, each planned from the one before. A column may be computed more than once, so keep one that is costly, or
// that would not come out the same.
class HEADRACE_API Pairs {
 public:
  explicit Pairs(Columns columns);
  Pairs(Array keys, Array values) : Pairs(Columns{std::move(keys), {std::move(values)}}) {}

  [[nodiscard]] DType key_type() const;
  [[nodiscard]] std::vector<DType> value_types() const;

  // These two call the function once, now, to write an expression. A result of one element stands for all. After any
  // operator but `map`, the function must go element by element, and its arguments have kUnknownLength.
  [[nodiscard]] Pairs map(const std::function<Columns(const Columns&)>& function) const;
  // Those for which it is true, in their order.
  [[nodiscard]] Pairs filter(const std::function<Array(const Columns&)>& predicate) const;

  // Pairs with equal keys stay in their order.
  [[nodiscard]] Pairs sort_by_key() const;
  // Each key once, in order. There is a reducer for each column of values, or one for all. Counting bare keys gives
  // them a column.
  [[nodiscard]] Pairs reduce_by_key(const std::vector<Reducer>& reducers = {Reducer::sum}) const;
  // For each pair of these and each of the others that has its key: the key, these values, and then the other's. They
  // come in the order of the keys, then of these, then of the others.
  [[nodiscard]] Pairs join(const Pairs& others) const;

  // Runs all phases but the last, unless that has been done. Their results stay in the engine while they are in use.
  Report prepare(const RunOptions& options = {}) const;
  // The last phase, as lazy arrays. Prepares it first.
  [[nodiscard]] Columns columns() const;

  // For the library's own layers; the type is not public.
  class State;
  explicit Pairs(std::shared_ptr<State> state) : state_(std::move(state)) {}

 private:
  std::shared_ptr<State> state_;
};

}  // namespace headrace::flow
