// Fits a logistic regression by gradient descent, one run for each step. The samples are kept, so each pass starts with
// those that are on the device already.

#include <mutex>
#include <numeric>

#include "workload.hpp"

namespace example {
namespace {

constexpr std::uint64_t kFeatures = 1024;
constexpr float kConverged = 1e-7F;

std::vector<Shape> shapes(std::uint64_t bytes) {
  const std::uint64_t samples = bytes / sizeof(float) / kFeatures;
  return {{samples, kFeatures}, {samples}, {kFeatures}};
}

Array express(const std::vector<Array>& inputs, const Run& run) {
  using headrace::flow::Function;
  const Array samples = inputs[0].keep();
  const Array labels = inputs[1].keep();
  Array weights = inputs[2];
  for (int step = 0; step < kLogisticSteps; ++step) {
    const Array errors = 1 / (1 + apply(Function::exp, -matmul(samples, weights))) - (labels > 0);
    const Array gradient = matmul(samples.transpose(), errors) / samples.shape()[0];
    weights = (weights - kLearningRate * gradient).keep();
    float steepest = 1;
    run({{weights},
         {apply(Function::absolute, gradient).max(),
          headrace::Span(&steepest, sizeof steepest, headrace::Memory::host)}});
    if (steepest < kConverged) break;
  }
  return weights;
}

bool check(const std::vector<Floats>& inputs, const Floats& result) {
  const std::uint64_t samples = inputs[1].size();
  std::vector<double> weights(&inputs[2][0], &inputs[2][0] + kFeatures);
  for (int step = 0; step < kLogisticSteps; ++step) {
    std::vector<double> next = weights;
    std::mutex mutex;
    in_parallel(samples, [&](std::uint64_t first, std::uint64_t end) {
      std::vector<double> gradient(kFeatures);
      for (std::uint64_t row = first; row < end; ++row) {
        const float* const sample = &inputs[0][row * kFeatures];
        const double score = std::transform_reduce(weights.begin(), weights.end(), sample, 0.0);
        const double error = 1 / (1 + std::exp(-score)) - (inputs[1][row] > 0 ? 1 : 0);
        for (std::uint64_t i = 0; i < kFeatures; ++i) gradient[i] += error * sample[i];
      }
      const std::lock_guard lock(mutex);
      for (std::uint64_t i = 0; i < kFeatures; ++i)
        next[i] -= kLearningRate * gradient[i] / static_cast<double>(samples);
    });
    weights = next;
  }
  return std::equal(weights.begin(), weights.end(), &result[0],
                    [](double expected, float got) { return close(got, expected, 1e-5); });
}

}  // namespace

const Workload kLogistic{"logistic", shapes, express, check};

}  // namespace example
