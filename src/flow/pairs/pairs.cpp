#include <algorithm>
#include <mutex>
#include <optional>

#include "base/error.hpp"
#include "flow/graph/promotion.hpp"
#include "flow/pairs/formula.hpp"
#include "flow/pairs/operators.hpp"
#include "flow/runtime.hpp"

namespace headrace::flow {

class Pairs::State {
 public:
  using Recipe = std::function<Columns(Phases&)>;

  // Of columns that are known from the start, or else made by the recipe.
  State(std::shared_ptr<Runtime> runtime, std::vector<DType> types, bool sorted, std::optional<Columns> given,
        Recipe recipe)
      : runtime(std::move(runtime)),
        types(std::move(types)),
        sorted(sorted),
        given(std::move(given)),
        recipe_(std::move(recipe)) {}

  // Afterwards it lets go of the pairs that it was made from.
  Columns prepare(Phases& phases) {
    if (given) return *given;
    runtime->check_caller();
    const std::lock_guard lock(mutex_);
    if (!made_) made_ = recipe_(phases);
    recipe_ = nullptr;
    return *made_;
  }

  const std::shared_ptr<Runtime> runtime;
  const std::vector<DType> types;  // The key's first.
  const bool sorted;
  const std::optional<Columns> given;

 private:
  std::mutex mutex_;
  Recipe recipe_;
  std::optional<Columns> made_;
};

namespace {

using State = Pairs::State;

constexpr std::size_t kMostValues = 16;

void check_count(const char* action, std::size_t values) {
  if (values > kMostValues)
    fail(Errc::unsupported, "{}: a key may have up to {} values, not {}", action, kMostValues, values);
}

Columns as_columns(const std::vector<Array>& all) { return {all.front(), {all.begin() + 1, all.end()}}; }

// Also gives the types.
std::vector<DType> check_columns(const char* action, const Columns& columns) {
  check_count(action, columns.values.size());
  if (!is_arithmetic(columns.keys.type()))
    fail(Errc::unsupported, "{}: keys cannot be {}", action, to_string(columns.keys.type()));
  std::vector<DType> types;
  for (const Array& column : list_columns(columns)) {
    if (column.shape().size() != 1) fail(Errc::invalid_argument, "{}: {} is not a vector", action, describe(column));
    if (column.shape() != columns.keys.shape()) {
      fail(Errc::invalid_argument, "{}: {} and {} are not vectors of one length", action, describe(columns.keys),
           describe(column));
    }
    if (column.node()->runtime != columns.keys.node()->runtime)
      fail(Errc::invalid_argument, "{}: the arrays belong to different engines", action);
    types.push_back(column.type());
  }
  return types;
}

// A function's result, with one element for each of the pairs that it was given.
Array fit_to(const char* action, const Array& result, const Array& keys) {
  if (result.shape() == keys.shape() && result.node()->runtime == keys.node()->runtime) return result;
  if (result.shape().size() > 1 || volume(result.node()->extent) != 1) {
    fail(Errc::invalid_argument, "{}: the function gave {}, not an element for each pair", action, describe(result));
  }
  require_arithmetic(action, result);
  return make_vector(keys, result.type(), length_of(keys), {result}, Apply{Op::convert});
}

Pairs derive(const State& from, std::vector<DType> types, bool sorted, State::Recipe recipe) {
  return Pairs(std::make_shared<State>(from.runtime, std::move(types), sorted, std::nullopt, std::move(recipe)));
}

}  // namespace

Pairs::Pairs(Columns columns) {
  std::vector<DType> types = check_columns("pairs", columns);
  std::shared_ptr<Runtime> runtime = columns.keys.node()->runtime;
  state_ = std::make_shared<State>(std::move(runtime), std::move(types), false, std::move(columns), nullptr);
}

DType Pairs::key_type() const { return state_->types.front(); }
std::vector<DType> Pairs::value_types() const { return {state_->types.begin() + 1, state_->types.end()}; }

Pairs Pairs::map(const std::function<Columns(const Columns&)>& function) const {
  const auto fitted = [&](const Columns& columns) {
    return for_each_column(function(columns), [&](const Array& result) { return fit_to("map", result, columns.keys); });
  };
  if (state_->given) return Pairs(fitted(*state_->given));
  const Formula formula("map", state_->runtime, state_->types,
                        [&](const std::vector<Array>& all) { return list_columns(fitted(as_columns(all))); });
  const bool same_keys = formula.results().front().node() == formula.arguments().front().node();
  return derive(*state_, check_columns("map", as_columns(formula.results())), state_->sorted && same_keys,
                [from = state_, formula](Phases& phases) {
                  return as_columns(formula.apply(list_columns(from->prepare(phases))));
                });
}

Pairs Pairs::filter(const std::function<Array(const Columns&)>& predicate) const {
  const auto test = [&](const Columns& columns) {
    return fit_to("filter", predicate(columns), columns.keys).astype(DType::boolean);
  };
  if (state_->given) {
    return derive(*state_, state_->types, false,
                  [columns = *state_->given, mask = test(*state_->given)](Phases& phases) {
                    return flow::filter(phases, columns, mask);
                  });
  }
  const Formula formula("filter", state_->runtime, state_->types,
                        [&](const std::vector<Array>& all) { return std::vector{test(as_columns(all))}; });
  return derive(*state_, state_->types, state_->sorted, [from = state_, formula](Phases& phases) {
    const Columns columns = from->prepare(phases);
    return flow::filter(phases, columns, formula.apply(list_columns(columns)).front());
  });
}

Pairs Pairs::sort_by_key() const {
  if (state_->sorted) return *this;
  return derive(*state_, state_->types, true,
                [from = state_](Phases& phases) { return sort(phases, from->prepare(phases)); });
}

Pairs Pairs::reduce_by_key(const std::vector<Reducer>& given) const {
  std::vector<DType> types = state_->types;
  const std::size_t count = types.size() - 1;
  if (count == 0 && given == std::vector{Reducer::count}) {
    return map([](const Columns& bare) { return Columns{bare.keys, {bare.keys}}; }).reduce_by_key(given);
  }
  if (given.size() != 1 && given.size() != count) {
    fail(Errc::invalid_argument,
         "reduce_by_key: {} reducers do not suit {} columns of values; give one, or one for each", given.size(), count);
  }
  const std::vector<Reducer> reducers = given.size() == 1 ? std::vector(count, given.front()) : given;
  for (std::size_t index = 0; index < count; ++index) {
    DType& type = types[index + 1];
    if (reducers[index] > Reducer::count)
      fail(Errc::invalid_argument, "reduce_by_key: {} is not a reducer", static_cast<int>(reducers[index]));
    if (reducers[index] != Reducer::count && !is_arithmetic(type))
      fail(Errc::unsupported, "reduce_by_key: there is no built-in arithmetic on {}", to_string(type));
    type = reduced_type(type, reducers[index]);
  }
  return derive(*state_, std::move(types), true, [from = state_, reducers](Phases& phases) {
    return flow::reduce_by_key(phases, from->prepare(phases), from->sorted, reducers);
  });
}

Pairs Pairs::join(const Pairs& others) const {
  if (others.state_->runtime != state_->runtime)
    fail(Errc::invalid_argument, "join: the pairs belong to different engines");
  std::vector<DType> types = state_->types;
  const DType common = types.front() = promote(key_type(), others.key_type());
  for (const DType own : {key_type(), others.key_type()}) {
    if (is_float(common) && !is_float(own) && size_of(own) == 8) {
      fail(Errc::invalid_argument, "join: no type holds both {} and {} keys exactly; convert one of them",
           to_string(key_type()), to_string(others.key_type()));
    }
  }
  types.insert(types.end(), others.state_->types.begin() + 1, others.state_->types.end());
  check_count("join", types.size() - 1);
  return derive(*state_, std::move(types), true,
                [left = sort_by_key().state_, right = others.sort_by_key().state_, common](Phases& phases) {
                  std::array sides{left->prepare(phases), right->prepare(phases)};
                  for (Columns& side : sides) side.keys = side.keys.astype(common);
                  return flow::join(phases, sides[0], sides[1]);
                });
}

Report Pairs::prepare(const RunOptions& options) const {
  Phases phases(options);
  state_->prepare(phases);
  return phases.report();
}

Columns Pairs::columns() const {
  const RunOptions options;
  Phases phases(options);
  return state_->prepare(phases);
}

}  // namespace headrace::flow
