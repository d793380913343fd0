#include "flow/pairs/windows.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace headrace::flow {
namespace {

// Blocks come into the window in the order of their first keys, and leave it once the next of their run is behind.
void plan_merge(const Runs& runs, std::uint32_t first_block, std::uint32_t end_block, std::uint64_t most,
                std::vector<SortWindow>& windows) {
  const auto size = [&](std::uint64_t block) {
    return std::min<std::uint64_t>(runs.block, runs.length - block * runs.block);
  };
  const auto begins_run = [&](std::uint32_t block) { return block % runs.blocks_in_run == 0; };
  std::vector<std::uint32_t> order(end_block - first_block);
  std::iota(order.begin(), order.end(), first_block);
  // The loop below ends only if each run's blocks come in turn, whatever a server has answered.
  std::vector<std::uint64_t> keys(runs.first_keys.begin() + first_block, runs.first_keys.begin() + end_block);
  for (std::uint32_t at = 1; at < keys.size(); ++at)
    keys[at] = std::max(keys[at], begins_run(first_block + at) ? 0 : keys[at - 1]);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::uint32_t a, std::uint32_t b) { return keys[a - first_block] < keys[b - first_block]; });
  const std::uint64_t total = std::uint64_t{end_block - 1 - first_block} * runs.block + size(end_block - 1);

  std::set<std::uint32_t> held;
  std::size_t next_in = 0;
  std::size_t next_behind = 0;
  std::uint64_t loaded = 0;
  std::uint64_t sure = 0;     // So many elements come before any that has not been loaded.
  std::uint64_t at_most = 0;  // And no more than so many before the first of the block `next_behind`.
  std::uint64_t dropped = 0;
  for (std::uint64_t done = 0; done < total;) {
    for (; next_behind < next_in && at_most <= done; at_most += size(order[next_behind++])) {
      if (!begins_run(order[next_behind])) dropped += held.erase(order[next_behind] - 1) * runs.block;
    }
    for (; next_in < order.size() && loaded - dropped + runs.block <= most; loaded += size(order[next_in++])) {
      held.insert(order[next_in]);
      sure += begins_run(order[next_in]) ? 1 : runs.block;
    }
    const std::uint64_t end = next_in == order.size() ? total : sure / runs.block * runs.block;
    windows.push_back({{held.begin(), held.end()},
                       static_cast<std::uint32_t>(done - dropped),
                       static_cast<std::uint32_t>(end - done)});
    done = end;
  }
}

}  // namespace

std::vector<SortWindow> plan_merges(const Runs& runs, std::uint64_t fan, std::uint64_t most) {
  std::vector<SortWindow> windows;
  const std::uint64_t blocks = runs.first_keys.size();
  for (std::uint64_t first = 0; first < blocks; first += fan * runs.blocks_in_run) {
    plan_merge(runs, first, std::min(blocks, first + fan * runs.blocks_in_run), most, windows);
  }
  return windows;
}

}  // namespace headrace::flow
