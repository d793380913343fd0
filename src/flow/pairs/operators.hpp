#pragma once

#include <vector>

#include "flow/pairs/phases.hpp"

// Each runs all its phases but the last, and gives that as an expression.
namespace headrace::flow {

// Only within stretches as long as a device can sort at once. It takes no phase.
Columns sort_in_runs(const Columns& columns);
[[nodiscard]] bool is_one_run(const Columns& columns);
Columns sort(Phases& phases, const Columns& columns);

// The mask is boolean.
Columns filter(Phases& phases, const Columns& columns, const Array& mask);
DType reduced_type(DType type, Reducer reducer);
Columns reduce_by_key(Phases& phases, const Columns& columns, bool sorted, const std::vector<Reducer>& reducers);
// Both are sorted, by keys of one type.
Columns join(Phases& phases, const Columns& left, const Columns& right);

}  // namespace headrace::flow
