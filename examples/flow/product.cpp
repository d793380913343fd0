// Multiplies two matrices that, with their product, are the data. The planner keeps a block of the product on the
// device while the factors stream past.

#include "workload.hpp"

namespace example {
namespace {

std::vector<Shape> shapes(std::uint64_t bytes) {
  const auto side = static_cast<std::uint64_t>(std::sqrt(bytes / sizeof(float) / 3)) / 64 * 64;
  return {{side, side}, {side, side}};
}

Array express(const std::vector<Array>& inputs, const Run& /*run*/) { return matmul(inputs[0], inputs[1]); }

std::vector<double> times(const Floats& matrix, const std::vector<double>& vector) {
  std::vector<double> product(vector.size());
  in_parallel(vector.size(), [&](std::uint64_t first, std::uint64_t end) {
    for (std::uint64_t row = first; row < end; ++row) {
      double sum = 0;
      for (std::uint64_t k = 0; k < vector.size(); ++k) sum += matrix[row * vector.size() + k] * vector[k];
      product[row] = sum;
    }
  });
  return product;
}

// Freivalds' test, to which every element contributes: (AB)v = A(Bv).
bool check(const std::vector<Floats>& inputs, const Floats& result) {
  const Floats noise = allocate({result.shape[0]});
  fill_with_noise(noise, 99);
  std::vector<double> signs(noise.size());
  std::transform(&noise[0], &noise[0] + noise.size(), signs.begin(), [](float each) { return each < 0 ? -1 : 1; });
  const std::vector<double> got = times(result, signs);
  const std::vector<double> expected = times(inputs[0], times(inputs[1], signs));
  return std::equal(got.begin(), got.end(), expected.begin(),
                    [&](double a, double b) { return close(a, b, 4e-6 * noise.size()); });
}

}  // namespace

const Workload kProduct{"product", shapes, express, check};

}  // namespace example
