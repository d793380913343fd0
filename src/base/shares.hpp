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

}  // namespace headrace
