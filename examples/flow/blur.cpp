// Blurs an image 16 times. Planned well, each pixel crosses the link once each way, not 16 times.

#include <array>

#include "workload.hpp"

namespace example {
namespace {

std::vector<Shape> shapes(std::uint64_t bytes) {
  const auto side = static_cast<std::uint64_t>(std::sqrt(bytes / sizeof(float)));
  return {{side, side}};
}

Array express(const std::vector<Array>& inputs, const Run& /*run*/) {
  constexpr std::array kWeights{1 / 16., 2 / 16., 1 / 16., 2 / 16., 4 / 16., 2 / 16., 1 / 16., 2 / 16., 1 / 16.};
  Array image = inputs[0];
  for (int step = 0; step < kBlurSteps; ++step)
    image = image.convolve(kWeights, {3, 3}, {headrace::flow::Edge::nearest});
  return image;
}

void blur_once(const Floats& from, const Floats& to) {
  const std::uint64_t side = from.shape[0];
  in_parallel(side, [&](std::uint64_t first, std::uint64_t end) {
    std::vector<float> column(side + 2);
    for (std::uint64_t y = first; y < end; ++y) {
      const float* const above = &from[(y == 0 ? y : y - 1) * side];
      const float* const below = &from[std::min(y + 1, side - 1) * side];
      for (std::uint64_t x = 0; x < side; ++x) column[x + 1] = above[x] + 2 * from[y * side + x] + below[x];
      column.front() = column[1];
      column.back() = column[side];
      for (std::uint64_t x = 0; x < side; ++x) to[y * side + x] = (column[x] + 2 * column[x + 1] + column[x + 2]) / 16;
    }
  });
}

bool check(const std::vector<Floats>& inputs, const Floats& result) {
  const std::array images{allocate(result.shape), allocate(result.shape)};
  for (int step = 0; step < kBlurSteps; ++step)
    blur_once(step == 0 ? inputs[0] : images[(step - 1) % 2], images[step % 2]);
  return std::equal(&result[0], &result[0] + result.size(), &images[(kBlurSteps - 1) % 2][0],
                    [](float got, float expected) { return close(got, expected, 1e-6); });
}

}  // namespace

const Workload kBlur{"blur", shapes, express, check};

}  // namespace example
