#include "flow/cpu_sort.hpp"

// Only GCC can read its own OpenMP header.
#ifndef __clang_analyzer__
#include <parallel/algorithm>

namespace headrace::bench {

void merge_sort_on_all_cores(std::vector<KeyAndValue>& pairs) {
  __gnu_parallel::sort(pairs.begin(), pairs.end(), __gnu_parallel::multiway_mergesort_tag());
}

}  // namespace headrace::bench
#endif
