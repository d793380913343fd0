#pragma once

#include <algorithm>

#include "base/sizes.hpp"
#include "base/threads.hpp"

namespace headrace {

// ThreadPool::parallel_for, for items that are too small to be a task each: calls body(first, end) for `each` at a
// time.
template <class Body>
void in_shares(ThreadPool& workers, std::size_t count, std::size_t each, const Body& body) {
  workers.parallel_for(divide_up(count, each),
                       [&](std::size_t share) { body(share * each, std::min(count, (share + 1) * each)); });
}

// The same for items of unequal cost: each share but the last has a total weight(item) of at least `least`.
template <class Weight, class Body>
void in_weighted_shares(ThreadPool& workers, std::size_t count, std::uint64_t least, const Weight& weight,
                        const Body& body) {
  std::vector<std::size_t> starts = {0};
  for (std::uint64_t item = 0, total = 0; item < count; ++item) {
    total += weight(item);
    if (total < least && item + 1 < count) continue;
    starts.push_back(item + 1);
    total = 0;
  }
  workers.parallel_for(starts.size() - 1, [&](std::size_t share) { body(starts[share], starts[share + 1]); });
}

}  // namespace headrace
