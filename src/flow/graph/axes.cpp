// Operators that work along axes: transposes, slices, reductions and prefix sums.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "flow/graph/node.hpp"
#include "flow/graph/promotion.hpp"

namespace headrace::flow {
namespace {

using Chosen = std::array<bool, kRank>;

Chosen choose(const char* action, const Axes& axes, std::size_t rank) {
  Chosen chosen{};
  if (!axes.given) std::fill(chosen.end() - rank, chosen.end(), true);
  for (const int axis : axes.given.value_or(std::vector<int>())) {
    if (std::exchange(chosen[padded_axis(action, axis, rank)], true))
      fail(Errc::invalid_argument, "{}: axis {} is given twice", action, axis);
  }
  return chosen;
}

std::uint64_t count_along(const Array& array, const Chosen& chosen) {
  std::uint64_t count = 1;
  for (std::size_t axis = 0; axis < kRank; ++axis) count *= chosen[axis] ? array.node()->extent[axis] : 1;
  return count;
}

Array reduce_adjacent(const char* action, const Array& array, const Reduce& reduce, DType type) {
  Extent extent = array.node()->extent;
  std::fill(extent.begin() + reduce.first, extent.begin() + reduce.last + 1, 1);
  const Shape shape(extent.end() - array.shape().size(), extent.end());
  if (array.node()->bytes() == 0) return make_array(action, array.node()->runtime, type, shape, {}, Constant{});
  return make_array(action, type, shape, {array}, reduce);
}

Array reduce(const char* action, const Array& array, Fold fold, const Axes& axes, const ReduceOptions& options,
             DType type) {
  require_arithmetic(action, array);
  const std::size_t rank = array.shape().size();
  const Chosen chosen = choose(action, axes, rank);
  if (fold != Fold::sum && count_along(array, chosen) == 0)
    fail(Errc::invalid_argument, "{}: {} has no elements along those axes", action, describe(array));
  const std::size_t count = std::count(chosen.begin(), chosen.end(), true);
  if (count == 0) return array.astype(type);

  const std::size_t first = std::find(chosen.begin(), chosen.end(), true) - chosen.begin();
  Array reduced = chosen == Chosen{true, false, true}
                      ? reduce_adjacent(action, reduce_adjacent(action, array, {fold, 2, 2}, wide_type(array.type())),
                                        {fold, 0, 0}, type)
                      : reduce_adjacent(action, array, {fold, first, first + count - 1}, type);
  if (options.keepdims) return reduced;
  std::array<std::uint8_t, kRank> from{0, 1, 2};
  std::stable_partition(from.begin(), from.end(), [&](std::uint8_t axis) { return chosen[axis]; });
  return rearrange(reduced, from, rank - count);
}

}  // namespace

Array Array::transpose(const Axes& axes) const {
  const std::size_t rank = shape().size();
  std::array<std::uint8_t, kRank> from{0, 1, 2};
  if (axes.given) {
    if (axes.given->size() != rank)
      fail(Errc::invalid_argument, "transpose: {} needs {} axes, not {}", describe(*this), rank, axes.given->size());
    choose("transpose", axes, rank);
    std::transform(axes.given->begin(), axes.given->end(), from.end() - rank,
                   [&](int axis) { return padded_axis("transpose", axis, rank); });
  } else {
    std::reverse(from.end() - rank, from.end());
  }
  return rearrange(*this, from, rank);
}

Array Array::expand_dims(int axis) const {
  const std::size_t rank = shape().size() + 1;
  if (rank > kRank) fail(Errc::unsupported, "expand_dims: {} has {} dimensions already", describe(*this), kRank);
  std::array<std::uint8_t, kRank> from{0, 1, 2};
  std::rotate(from.begin(), from.begin() + 1, from.begin() + padded_axis("expand_dims", axis, rank) + 1);
  return rearrange(*this, from, rank);
}

Array Array::slice(int axis, std::uint64_t first, std::uint64_t end) const {
  const std::size_t along = padded_axis("slice", axis, shape().size());
  if (first > end || end > node_->extent[along]) {
    fail(Errc::invalid_argument, "slice: {} has no positions from {} up to {} along axis {}", describe(*this), first,
         end, axis);
  }
  if (end - first == node_->extent[along]) return *this;
  // Beneath a transpose, so that an input in Fortran order is not read whole.
  if (const auto* const rearranged = node_->as<Rearrange>(); rearranged != nullptr && first != end) {
    return rearrange(Array(node_->inputs.front()).slice(rearranged->from[along] - int{kRank}, first, end),
                     rearranged->from, shape().size());
  }
  const auto* const earlier = node_->as<Recut>();
  Recut box = earlier != nullptr ? *earlier : Recut();
  box.start[along] += first;
  Shape sliced = shape();
  sliced[along + sliced.size() - kRank] = end - first;
  return make_array("slice", type(), sliced, {earlier != nullptr ? Array(node_->inputs.front()) : *this}, box);
}

Array Array::select(int axis, std::uint64_t index) const {
  const Array thin = slice(axis, index, index + 1);
  std::array<std::uint8_t, kRank> from{0, 1, 2};
  const auto dropped = from.begin() + padded_axis("select", axis, shape().size());
  std::rotate(from.begin(), dropped, dropped + 1);
  return rearrange(thin, from, shape().size() - 1);
}

Array Array::sum(const Axes& axes, const ReduceOptions& options) const {
  return reduce("sum", *this, Fold::sum, axes, options, summed_type(type()));
}
Array Array::min(const Axes& axes, const ReduceOptions& options) const {
  return reduce("min", *this, Fold::min, axes, options, type());
}
Array Array::max(const Axes& axes, const ReduceOptions& options) const {
  return reduce("max", *this, Fold::max, axes, options, type());
}

Array Array::mean(const Axes& axes, const ReduceOptions& options) const {
  require_arithmetic("mean", *this);
  // A sum of 64-bit integers could wrap.
  const Array total =
      reduce("mean", size_of(type()) == 8 ? astype(DType::float64) : *this, Fold::sum, axes, options, DType::float64);
  const auto count = static_cast<double>(count_along(*this, choose("mean", axes, shape().size())));
  return (total / count).astype(is_float(type()) ? type() : DType::float64);
}

Array Array::cumsum(int axis) const {
  require_arithmetic("cumsum", *this);
  return make_array("cumsum", summed_type(type()), shape(), {*this}, Scan{padded_axis("cumsum", axis, shape().size())});
}

}  // namespace headrace::flow
