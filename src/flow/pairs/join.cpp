// A merge join. Each result finds its own two pairs, so its tiles are all alike however the keys are spread.

#include <algorithm>

#include "base/error.hpp"
#include "flow/pairs/operators.hpp"

namespace headrace::flow {
namespace {

using Kind = Blockwise::Kind;
using Ordinals = std::vector<std::uint64_t>;

std::uint32_t count_below(const Ordinals& sorted, std::uint64_t bound) {
  return std::lower_bound(sorted.begin(), sorted.end(), bound) - sorted.begin();
}
std::uint32_t count_up_to(const Ordinals& sorted, std::uint64_t bound) {
  return std::upper_bound(sorted.begin(), sorted.end(), bound) - sorted.begin();
}

// Numbers to look up, and for each of their blocks the blocks of the source that can matter.
struct Sought {
  template <class Reach>
  Sought(Array numbers, std::uint32_t block, const Reach& reach) : numbers(std::move(numbers)), block(block) {
    for (std::size_t at = 0; at < divide_up(length_of(this->numbers), block); ++at) notes->push_back(reach(at));
  }

  [[nodiscard]] Array in(const Array& source, Kind kind = Kind::take) const {
    return make_vector(source, kind == Kind::take ? source.type() : DType::int64, length_of(numbers), {source, numbers},
                       Blockwise{kind, block, notes});
  }

  Array numbers;
  std::uint32_t block;
  std::shared_ptr<std::vector<Stretch>> notes = std::make_shared<std::vector<Stretch>>();
};

// For each left pair.
struct Matches {
  Array ends;    // The number of results up to and with its own.
  Array shifts;  // From the position of one of its results to that of the right pair.
};

Matches find_matches(Phases& phases, const Array& left, const Array& unkept_right, std::uint32_t block) {
  const Array right = unkept_right.keep();
  const auto keys = phases.run({left, right}, {first_of_blocks(left, block), last_of_blocks(left, block),
                                               first_of_blocks(right, block), last_of_blocks(right, block)});
  const Sought sought(left, block, [&](std::size_t at) {
    return Stretch{count_below(keys[3], keys[0][at]), count_up_to(keys[2], keys[1][at])};
  });
  const Array after = sought.in(right, Kind::count_up_to);
  const Array ends = (after - sought.in(right, Kind::count_less)).cumsum(0);
  return {ends.keep(), (after - ends).keep()};
}

}  // namespace

Columns join(Phases& phases, const Columns& left, const Columns& right) {
  Columns all = left;
  all.values.insert(all.values.end(), right.values.begin(), right.values.end());
  const auto none = [&] { return for_each_column(all, [](const Array& column) { return column.slice(0, 0, 0); }); };
  if (length_of(left.keys) == 0 || length_of(right.keys) == 0) return none();

  const std::uint32_t block = std::max(choose_block(left), choose_block(right));
  const Array keys = left.keys.keep();
  const Matches matches = find_matches(phases, keys, right.keys, block);
  Ordinals ends = phases.run({matches.ends, matches.shifts}, {last_of_blocks(matches.ends, block)}).front();
  std::transform(ends.begin(), ends.end(), ends.begin(), count_of);
  const std::uint64_t total = ends.back();
  if (total == 0) return none();
  if (total / block >= TaskGraph::kMostTasks)
    fail(Errc::unsupported, "join: it would give {} pairs, which is too many to plan", total);

  const auto left_reach = [&](std::uint64_t at) {
    return Stretch{count_up_to(ends, at * block), count_up_to(ends, std::min((at + 1) * block, total) - 1) + 1};
  };
  const Sought results(make_vector(keys, DType::int64, total, {}, Blockwise{Kind::positions, block}), block,
                       left_reach);
  const Sought lefts(results.in(matches.ends, Kind::count_up_to), block, left_reach);
  Columns joined = for_each_column({keys, left.values}, [&](const Array& column) { return lefts.in(column); });
  if (right.values.empty()) return joined;

  const Array positions = lefts.in(matches.shifts) + results.numbers;
  const auto bounds =
      phases.run({}, {fold_blocks(positions, block, Fold::min), fold_blocks(positions, block, Fold::max)});
  const Sought rights(positions, block, [&](std::size_t at) {
    return Stretch{static_cast<std::uint32_t>(count_of(bounds[0][at]) / block),
                   static_cast<std::uint32_t>(count_of(bounds[1][at]) / block + 1)};
  });
  for (const Array& column : right.values) joined.values.push_back(rights.in(column));
  return joined;
}

}  // namespace headrace::flow
