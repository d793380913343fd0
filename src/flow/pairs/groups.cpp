// Operators that give fewer pairs than they take. A phase counts what each block gives, and so where that goes.

#include <algorithm>

#include "flow/graph/promotion.hpp"
#include "flow/pairs/operators.hpp"

namespace headrace::flow {
namespace {

using Kind = Blockwise::Kind;

struct Selection {
  void add(bool continues, std::uint64_t ordinal) {
    const auto count = static_cast<std::uint32_t>(count_of(ordinal));
    notes->push_back({continues ? 1U : 0U, count});
    total += count - notes->back().first;
  }

  [[nodiscard]] Array apply(const Array& column, Kind kind, Fold fold = Fold::sum) const {
    if (total == length_of(column)) return column;
    return make_vector(column, column.type(), total, {column, mask}, Blockwise{kind, block, notes, fold});
  }

  Array mask;
  std::uint32_t block;
  std::shared_ptr<std::vector<Stretch>> notes = std::make_shared<std::vector<Stretch>>();
  std::uint64_t total = 0;
};

// The first of each stretch of equal keys.
Selection find_groups(Phases& phases, const Columns& columns) {
  const Array& keys = columns.keys;
  const std::uint32_t block = choose_block(columns);
  Selection heads{make_vector(keys, DType::boolean, length_of(keys), {keys}, Blockwise{Kind::heads, block}), block};
  if (length_of(keys) == 0) return heads;
  const auto found = phases.run(
      {}, {fold_blocks(heads.mask, block, Fold::sum), first_of_blocks(keys, block), last_of_blocks(keys, block)});
  for (std::size_t at = 0; at < found[0].size(); ++at)
    heads.add(at != 0 && found[1][at] == found[2][at - 1], found[0][at]);
  return heads;
}

// Turns the reducers into folds of 64-bit columns, and those into the results. One last column counts for all that need
// it.
class Reducing {
 public:
  Reducing(const Columns& columns, const std::vector<Reducer>& reducers) : reducers_(reducers), needed_{columns.keys} {
    for (std::size_t index = 0; index < reducers.size(); ++index) {
      const Reducer reducer = reducers[index];
      types_.push_back(reduced_type(columns.values[index].type(), reducer));
      counts_ = counts_ || reducer == Reducer::mean || reducer == Reducer::count;
      if (reducer == Reducer::count) continue;
      needed_.values.push_back(columns.values[index]);
      wide_types_.push_back(reducer == Reducer::mean ? DType::float64 : wide_type(columns.values[index].type()));
      folds_.push_back(reducer == Reducer::min ? Fold::min : reducer == Reducer::max ? Fold::max : Fold::sum);
    }
    folds_.push_back(Fold::sum);
  }

  [[nodiscard]] const Columns& needed() const { return needed_; }

  // Of the needed columns, or of what this has made of them.
  [[nodiscard]] Columns fold(Columns columns, const Selection& groups) const {
    for (std::size_t index = 0; index < wide_types_.size(); ++index)
      columns.values[index] = columns.values[index].astype(wide_types_[index]);
    if (counts_ && columns.values.size() == wide_types_.size()) {
      columns.values.push_back(make_vector(columns.keys, DType::int64, length_of(columns.keys), {}, Constant{1}));
    }
    columns.keys = groups.apply(columns.keys, Kind::select);
    for (std::size_t index = 0; index < columns.values.size(); ++index) {
      columns.values[index] = groups.apply(columns.values[index], Kind::fold, folds_[index]);
    }
    return columns;
  }

  [[nodiscard]] Columns finish(const Columns& folded) const {
    Columns results{folded.keys};
    auto next = folded.values.begin();
    for (const Reducer reducer : reducers_) {
      const Array total = reducer == Reducer::count ? folded.values.back() : *next++;
      results.values.push_back(
          (reducer == Reducer::mean ? total / folded.values.back() : total).astype(types_[results.values.size()]));
    }
    return results;
  }

 private:
  const std::vector<Reducer>& reducers_;
  Columns needed_;
  std::vector<DType> types_;
  std::vector<DType> wide_types_;
  std::vector<Fold> folds_;
  bool counts_ = false;
};

}  // namespace

Columns filter(Phases& phases, const Columns& columns, const Array& mask) {
  if (length_of(mask) == 0) return columns;
  Selection chosen{mask.keep(), choose_block(columns)};
  const auto counts = phases.run({chosen.mask}, {fold_blocks(chosen.mask, chosen.block, Fold::sum)});
  for (const std::uint64_t count : counts.front()) chosen.add(false, count);
  return for_each_column(columns, [&](const Array& column) { return chosen.apply(column, Kind::select); });
}

DType reduced_type(DType type, Reducer reducer) {
  if (reducer == Reducer::count) return DType::int64;
  if (reducer == Reducer::sum) return summed_type(type);
  return reducer == Reducer::mean && !is_float(type) ? DType::float64 : type;
}

Columns reduce_by_key(Phases& phases, const Columns& columns, bool sorted, const std::vector<Reducer>& reducers) {
  const Reducing reduction(columns, reducers);
  Columns pairs = reduction.needed();
  // Where keys repeat a lot, each run is reduced by itself first, and little is left to merge.
  if (!sorted && !is_one_run(pairs)) {
    const Columns runs = sort_in_runs(pairs);
    if (const Selection groups = find_groups(phases, runs); groups.total <= length_of(pairs.keys) / 2) {
      pairs = for_each_column(reduction.fold(runs, groups), std::mem_fn(&Array::keep));
      phases.run(list_columns(pairs));
    }
  }
  if (!sorted) pairs = sort(phases, pairs);
  return reduction.finish(reduction.fold(pairs, find_groups(phases, pairs)));
}

}  // namespace headrace::flow
