#pragma once

#include <span>
#include <vector>

#include "flow/graph/node.hpp"
#include "flow/sizing.hpp"
#include "headrace/flow_pairs.hpp"

// An operator on pairs is a few ordinary runs. Each brings a number or two for each block to the host, which writes the
// next expression from them. So it works alike in one process, over ranks and through a server.
namespace headrace::flow {

class Phases {
 public:
  explicit Phases(const RunOptions& options) : options_(options) {}

  // Computes the kept arrays, and gives the elements of the summaries as ordinals.
  std::vector<std::vector<std::uint64_t>> run(const std::vector<Array>& kept, const std::vector<Array>& summaries = {});
  [[nodiscard]] const Report& report() const { return report_; }

 private:
  const RunOptions& options_;
  Report report_;
};

// Of an int64 that is not negative.
constexpr std::uint64_t count_of(std::uint64_t ordinal) { return ordinal & INT64_MAX; }

inline std::uint64_t length_of(const Array& vector) { return vector.shape().front(); }
// The keys first.
std::vector<Array> list_columns(const Columns& columns);
template <class Change>
Columns for_each_column(const Columns& columns, const Change& change) {
  Columns changed{change(columns.keys)};
  for (const Array& values : columns.values) changed.values.push_back(change(values));
  return changed;
}

const Sizing& sizing_of(const Array& array);
// One that suits the widest column.
std::uint32_t choose_block(const Columns& columns);

Array make_vector(const Array& beside, DType type, std::uint64_t length, const std::vector<Array>& inputs,
                  Node::What what);
Array first_of_blocks(const Array& vector, std::uint32_t block);
Array last_of_blocks(const Array& vector, std::uint32_t block);
// Of booleans or int64s, as int64s.
Array fold_blocks(const Array& vector, std::uint32_t block, Fold fold);

}  // namespace headrace::flow
