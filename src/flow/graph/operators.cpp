// Operators whose elements need more than their own position: products, stencils and tile callbacks.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.hpp"
#include "flow/graph/node.hpp"
#include "flow/graph/promotion.hpp"
#include "flow/runtime.hpp"
#include "formats/dtype.hpp"

namespace headrace::flow {
namespace {

Array swap_last_axes(const Array& array) { return rearrange(array, {0, 2, 1}, kRank); }

// BLAS reads a transposed matrix as it lies.
std::pair<Array, bool> as_stored(const Array& matrix) {
  const Array swapped = swap_last_axes(matrix);
  const auto moves = [](const Array& array) {
    return array.node()->as<Rearrange>() != nullptr && !array.node()->is_alias();
  };
  return moves(matrix) && !moves(swapped) ? std::pair(swapped, true) : std::pair(matrix, false);
}

Size check_halo(const char* action, const Array& array, const Shape& halo, const Border& border) {
  if (array.shape().empty() || halo.size() != array.shape().size()) {
    fail(Errc::invalid_argument, "{}: a stencil of {} dimensions does not suit {}", action, halo.size(),
         describe(array));
  }
  if (*std::max_element(halo.begin(), halo.end()) > kWidestHalo)
    fail(Errc::unsupported, "{}: the halo is wider than {}", action, kWidestHalo);
  if (border.edge > Edge::constant)
    fail(Errc::invalid_argument, "{}: {} is not an edge rule", action, static_cast<int>(border.edge));
  const Extent padded = pad(halo, 0);
  return {static_cast<std::uint32_t>(padded[0]), static_cast<std::uint32_t>(padded[1]),
          static_cast<std::uint32_t>(padded[2])};
}

bool holds_exactly(DType type, double value) {
  bool exact = false;
  visit_type(type, [&](auto stored) {
    const auto held = static_cast<double>(widen(narrow<decltype(stored)>(value)));
    exact = held == value || (std::isnan(held) && std::isnan(value));
  });
  return exact;
}

}  // namespace

Array matmul(const Array& left, const Array& right) {
  require_arithmetic("matmul", left);
  require_arithmetic("matmul", right);
  const bool left_is_vector = left.shape().size() == 1;
  const bool right_is_vector = right.shape().size() == 1;
  const Array columns = right_is_vector ? swap_last_axes(right) : right;
  const Extent a = left.node()->extent;
  const Extent b = columns.node()->extent;
  if (left.shape().empty() || right.shape().empty() || a[2] != b[1] || (a[0] != b[0] && a[0] != 1 && b[0] != 1)) {
    fail(Errc::invalid_argument, "matmul: {} and {} do not fit together", describe(left), describe(right));
  }
  const DType type = promote(left.type(), right.type());
  const DType factors = is_float(type) ? type : DType::int64;
  const auto [stored_left, left_transposed] = as_stored(left);
  const auto [stored_right, right_transposed] = as_stored(columns);
  const Shape shape{a[0] == 1 ? b[0] : a[0], a[1], b[2]};
  Array product =
      make_array("matmul", natural_type(factors), shape, {stored_left.astype(factors), stored_right.astype(factors)},
                 Product{left_transposed, right_transposed});
  if (a[2] == 0) product = make_array("matmul", left.node()->runtime, type, shape, {}, Constant{});

  // The axes that stand in for a vector's or a matrix's missing ones go to the front, and are dropped.
  const std::array<bool, kRank> dropped{left.shape().size() < kRank && right.shape().size() < kRank, left_is_vector,
                                        right_is_vector};
  std::array<std::uint8_t, kRank> from{0, 1, 2};
  std::stable_partition(from.begin(), from.end(), [&](std::uint8_t axis) { return dropped[axis]; });
  return rearrange(product, from, std::count(dropped.begin(), dropped.end(), false)).astype(type);
}

Array Array::convolve(std::span<const double> weights, const Shape& weights_shape, const Border& border) const {
  require_arithmetic("convolve", *this);
  Shape reach = weights_shape;
  for (std::uint64_t& length : reach) length /= 2;
  const Size halo = check_halo("convolve", *this, reach, border);
  const Extent given = pad(weights_shape);
  if (weights.empty() || volume(given) != weights.size()) {
    fail(Errc::invalid_argument, "convolve: {} weights do not make a box of {}", weights.size(),
         formats::format_shape(weights_shape));
  }
  // SciPy does not round the constant to the array's type.
  if (border.edge == Edge::constant && !holds_exactly(type(), border.constant)) {
    return astype(DType::float64).convolve(weights, weights_shape, border).astype(type());
  }

  // Flipped, and where a length is even, with a row of zeros first.
  const Extent box{2 * halo[0] + 1, 2 * halo[1] + 1, 2 * halo[2] + 1};
  std::vector<double> flipped(volume(box));
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::uint64_t at = (i / given[2] / given[1] * box[1] + i / given[2] % given[1]) * box[2] + i % given[2];
    // SciPy leaves these out too.
    flipped[flipped.size() - 1 - at] = std::abs(weights[i]) <= DBL_EPSILON ? 0 : weights[i];
  }
  return make_array("convolve", type(), shape(), {*this}, Stencil{halo, border, std::move(flipped)});
}

Array detail::make_stencil(const Array& input, const Shape& halo, const Border& border, StencilFunctor functor) {
  require_kernel("stencil", input, functor.on_gpu != nullptr);
  if (input.type() != functor.inputs.front()) {
    fail(Errc::invalid_argument, "stencil: the functor takes {}, but the array is {}",
         to_string(functor.inputs.front()), describe(input));
  }
  const DType type = functor.output;
  return make_array("stencil", type, input.shape(), {input},
                    Stencil{check_halo("stencil", input, halo, border), border, {}, std::move(functor)});
}

Array apply_kernel(std::string_view name, const std::vector<Array>& inputs, const Border& border) {
  if (inputs.empty()) fail(Errc::invalid_argument, "apply '{}': it needs an array", name);
  const Runtime& runtime = *inputs.front().node()->runtime;
  const detail::NamedKernel* const kernel = runtime.find_kernel(name);
  if (kernel == nullptr) {
    std::string names;
    for (const detail::NamedKernel& each : runtime.traits().kernels) names += (names.empty() ? "" : ", ") + each.name;
    fail(Errc::not_found, "apply '{}': the engine has no such kernel; it has {}", name, names.empty() ? "none" : names);
  }
  const bool maps = kernel->halo.empty();
  if (const std::size_t count = maps ? kernel->map.inputs.size() : 1; inputs.size() != count) {
    fail(Errc::invalid_argument, "apply '{}': the number of its arrays is {}, not {}", name, count, inputs.size());
  }
  try {
    Array result = maps ? detail::make_map(inputs, kernel->map)
                        : detail::make_stencil(inputs.front(), kernel->halo, border, kernel->stencil);
    if (auto* const map = std::get_if<Map>(&result.node()->what)) map->name = name;
    if (auto* const stencil = std::get_if<Stencil>(&result.node()->what)) stencil->name = name;
    return result;
  } catch (const Error& error) {
    fail(error.code(), "apply '{}' as a {}", name, error.what());
  }
}

Array map_tiles(const std::vector<Array>& inputs, std::function<void(const TileCall&)> callback,
                const TileOptions& options) {
  constexpr std::size_t kMostInputs = 32;
  if (inputs.empty() || inputs.size() > kMostInputs || !callback) {
    fail(Errc::invalid_argument, "map_tiles: it takes a callback and 1 to {} arrays", kMostInputs);
  }
  const Shape shape = options.shape.value_or(inputs.front().shape());
  const bool fits = shape.size() <= kRank;
  Callback call{std::move(callback), {}};
  for (const int axis : options.whole_axes)
    call.whole[padded_axis("map_tiles", axis, inputs.front().shape().size())] = true;
  for (const Array& input : inputs) {
    bool alike = fits && input.shape().size() == shape.size();
    for (std::size_t axis = 0; alike && axis < kRank; ++axis)
      alike = call.whole[axis] || input.node()->extent[axis] == pad(shape)[axis];
    if (!alike) {
      fail(Errc::invalid_argument, "map_tiles: {} and a result of {} may differ only in the lengths of whole axes",
           describe(input), formats::format_shape(shape));
    }
    if (input.node()->bytes() == 0 && volume(pad(shape)) != 0)
      fail(Errc::unsupported, "map_tiles: {} has no tiles", describe(input));
  }
  return make_array("map_tiles", options.type.value_or(inputs.front().type()), shape, inputs, std::move(call));
}

}  // namespace headrace::flow
