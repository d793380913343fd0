#include "flow/dense.hpp"

#include <algorithm>
#include <cmath>

namespace headrace::test {
namespace {

// One step at a time, as the rules are drawn.
std::int64_t within(std::int64_t index, std::int64_t length, flow::Edge edge) {
  while (index < 0 || index >= length) {
    if (edge == flow::Edge::constant) return -1;
    if (edge == flow::Edge::nearest || length == 1) return std::clamp<std::int64_t>(index, 0, length - 1);
    const std::int64_t repeated = edge == flow::Edge::reflect ? 1 : 0;
    if (edge == flow::Edge::wrap) {
      index += index < 0 ? length : -length;
    } else {
      index = index < 0 ? -index - repeated : 2 * (length - 1) - index + repeated;
    }
  }
  return index;
}

void for_each_index(const Shape& shape, const std::function<void(const Dense::Index&)>& each) {
  if (std::count(shape.begin(), shape.end(), 0) != 0) return;
  Dense::Index index(shape.size());
  for (std::size_t axis = 1; axis != 0;) {
    each(index);
    for (axis = shape.size(); axis != 0 && ++index[axis - 1] == static_cast<std::int64_t>(shape[axis - 1]); --axis)
      index[axis - 1] = 0;
  }
}

}  // namespace

Dense Dense::of(const Shape& shape, const std::function<double(const Index&)>& element) {
  Dense dense{shape};
  for_each_index(shape, [&](const Index& index) { dense.values.push_back(element(index)); });
  return dense;
}

Dense Dense::random(const Shape& shape, std::mt19937_64& random) {
  return of(shape, [&](const Index& /*index*/) { return static_cast<double>(random() % 9) - 4; });
}

double Dense::at(const Index& index) const {
  std::size_t flat = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
  }
  return values.at(flat);
}

Dense Dense::transpose(const std::vector<int>& axes) const {
  Shape turned;
  for (const int axis : axes) turned.push_back(shape[axis]);
  return of(turned, [&](const Index& index) {
    Index source(index.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) source[axes[axis]] = index[axis];
    return at(source);
  });
}

Dense Dense::reduce(int axis, const std::function<double(double, double)>& join) const {
  Shape reduced = shape;
  reduced[axis] = 1;
  return of(reduced, [&](Index index) {
    double total = at(index);
    while (++index[axis] < static_cast<std::int64_t>(shape[axis])) total = join(total, at(index));
    return total;
  });
}

Dense Dense::cumsum(int axis) const {
  std::size_t step = 1;
  for (std::size_t inner = axis + 1; inner < shape.size(); ++inner) step *= shape[inner];
  Dense sums = *this;
  for (std::size_t i = 0; i < values.size(); ++i)
    sums.values[i] += i / step % shape[axis] == 0 ? 0 : sums.values[i - step];
  return sums;
}

Dense Dense::convolve(const Dense& weights, const flow::Border& border) const {
  Index source(shape.size());
  return of(shape, [&](const Index& index) {
    double total = 0;
    for_each_index(weights.shape, [&](const Index& tap) {
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        source[axis] = within(index[axis] + static_cast<std::int64_t>(weights.shape[axis] / 2) - tap[axis], shape[axis],
                              border.edge);
      }
      total += weights.at(tap) * (std::count(source.begin(), source.end(), -1) != 0 ? border.constant : at(source));
    });
    return total;
  });
}

Dense Dense::matmul(const Dense& right) const {
  Shape product = shape;
  product.back() = right.shape.back();
  if (shape.size() == 3) product[0] = std::max(shape[0], right.shape[0]);
  return of(product, [&](Index in_left) {
    Index in_right = in_left;
    double total = 0;
    for (std::size_t k = 0; k < shape.back(); ++k) {
      in_left.back() = in_right[shape.size() - 2] = k;
      total += at(in_left) * right.at(in_right);
    }
    return total;
  });
}

flow::Array Dense::in(const flow::Engine& engine, DType type) const {
  const auto copy = std::make_shared<std::vector<double>>(values);
  return engine.view({.type = DType::float64, .shape = shape, .data = on_host(std::as_bytes(std::span(*copy)))}, copy)
      .astype(type);
}

testing::AssertionResult equals(const flow::Engine& engine, const flow::Array& array, const Dense& expected) {
  if (array.shape() != expected.shape) {
    return testing::AssertionFailure() << testing::PrintToString(array.shape()) << " is not "
                                       << testing::PrintToString(expected.shape);
  }
  const std::vector<double> got = engine.compute<double>(array.astype(DType::float64));
  const auto [wrong, right] = std::mismatch(got.begin(), got.end(), expected.values.begin());
  if (wrong == got.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "element " << wrong - got.begin() << " of "
                                     << testing::PrintToString(expected.shape) << " is " << *wrong << ", not "
                                     << *right;
}

Shape FlowTest::random_shape(std::size_t most) {
  Shape shape(1 + random_() % 3);
  for (std::uint64_t& length : shape) {
    length =
        &length == &shape.back() ? most / 2 + random_() % (most / 2 + 1) : random_size(std::sqrt(most) * 2, random_);
    length = std::max<std::uint64_t>(length, 1);
    most /= length;
  }
  std::shuffle(shape.begin(), shape.end(), random_);
  return shape;
}

}  // namespace headrace::test
