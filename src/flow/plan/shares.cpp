#include "flow/plan/shares.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headrace::flow {

Shares::Shares(const std::vector<std::uint64_t>& capacities) : before_{0} {
  for (const std::uint64_t capacity : capacities) before_.push_back(before_.back() + std::max<double>(capacity, 1));
  const double total = before_.back();
  for (double& part : before_) part /= total;
}

Shares::Range Shares::range(std::uint32_t device, std::uint32_t count) const {
  const auto border = [&](std::uint32_t at) { return static_cast<std::uint32_t>(std::lround(before_[at] * count)); };
  return {border(device), border(device + 1)};
}

Shares::Turn Shares::turn(std::uint32_t index, std::uint32_t count, bool backwards) const {
  std::uint32_t device = 0;
  while (device + 1 < devices() && index >= range(device, count).end) ++device;
  const auto [first, end] = range(device, count);
  const std::uint64_t step = backwards == (device % 2 == 0) ? end - 1 - index : index - first;
  return {device, ((step + 1) << 23) / (end - first) * devices() + device};
}

// Down the columns into strips, and then along the rows of each strip.
std::vector<std::uint32_t> Shares::divide(std::span<const double> work, std::uint32_t columns) const {
  const std::uint64_t rows = work.size() / columns;
  // Each strip reads all the rows, and each device in it the strip's columns.
  const auto traffic = [&](std::uint64_t strips) { return strips * rows + devices() / strips * columns; };
  std::uint32_t strips = 1;
  for (std::uint32_t more = 2; more <= devices(); ++more) {
    if (devices() % more == 0 && traffic(more) < traffic(strips)) strips = more;
  }
  const std::uint32_t each = devices() / strips;
  const double total = std::accumulate(work.begin(), work.end(), 0.0);
  // The last of the devices from `first` up to `end` whose share begins before the middle of the tile.
  const auto take = [&](double& done, std::size_t tile, std::uint32_t first, std::uint32_t end) {
    const double middle = (done += work[tile] / total) - work[tile] / total / 2;
    return static_cast<std::uint32_t>(std::upper_bound(before_.begin() + first + 1, before_.begin() + end, middle) -
                                      before_.begin() - 1);
  };
  std::vector<std::uint32_t> owners(work.size());
  std::vector<double> starts(strips, 1);
  double done = 0;
  for (std::size_t at = 0; at < work.size(); ++at) {
    const std::size_t tile = at % rows * columns + at / rows;
    const double before = done;
    owners[tile] = take(done, tile, 0, devices()) / each;
    starts[owners[tile]] = std::min(starts[owners[tile]], before);
  }
  for (std::size_t tile = 0; tile < work.size(); ++tile)
    owners[tile] = take(starts[owners[tile]], tile, owners[tile] * each, (owners[tile] + 1) * each);
  return owners;
}

}  // namespace headrace::flow
