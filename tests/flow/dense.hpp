#pragma once

#include <functional>
#include <random>
#include <vector>

#include "base/sizes.hpp"
#include "headrace/flow.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

// The slow, plain meaning of each operator. On small whole numbers it is exact in every type and every order.
namespace headrace::test {

struct Dense {
  using Index = std::vector<std::int64_t>;

  static Dense of(const Shape& shape, const std::function<double(const Index&)>& element);
  // From -4 to 4.
  static Dense random(const Shape& shape, std::mt19937_64& random);

  // The index may be longer than the shape, and broadcasts.
  [[nodiscard]] double at(const Index& index) const;
  [[nodiscard]] Dense transpose(const std::vector<int>& axes) const;
  // Keeps the axis.
  [[nodiscard]] Dense reduce(int axis, const std::function<double(double, double)>& join) const;
  [[nodiscard]] Dense cumsum(int axis) const;
  [[nodiscard]] Dense convolve(const Dense& weights, const flow::Border& border) const;
  // Both have two dimensions, or both three.
  [[nodiscard]] Dense matmul(const Dense& right) const;

  // A copy in host memory, converted by the engine.
  [[nodiscard]] flow::Array in(const flow::Engine& engine, DType type = DType::float64) const;

  Shape shape;
  std::vector<double> values;
};

testing::AssertionResult equals(const flow::Engine& engine, const flow::Array& array, const Dense& expected);

inline constexpr std::array kSchedulers{flow::Scheduler::planned, flow::Scheduler::fifo, flow::Scheduler::data_aware,
                                        flow::Scheduler::victream, flow::Scheduler::victream_ready_only};

class FlowTest : public DeviceTest {
 protected:
  [[nodiscard]] flow::Engine make_engine(std::uint64_t tile_size, std::uint64_t device_memory = 32 * kMiB,
                                         std::uint64_t host_memory = 32 * kMiB) const {
    return flow::Engine({.devices = {device()},
                         .device_memory = {device_memory},
                         .host_memory = host_memory,
                         .spill_folder = folder_.path(),
                         .tile_size = tile_size});
  }
  // Of one to three dimensions, with about this many elements at most.
  [[nodiscard]] Shape random_shape(std::size_t most);

  TempFolder folder_;
  std::mt19937_64 random_{7};
};

}  // namespace headrace::test
