// What plans move, and how long they would take on a model of an H100. Nothing runs, and nothing is timed.

#include <cmath>
#include <fstream>

#include "flow/dense.hpp"
#include "flow/lower/job.hpp"
#include "flow/plan/plan.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Report;
using flow::Scheduler;

constexpr std::uint64_t kMemory = kGiB;
constexpr std::array<double, 9> kBox{1, 1, 1, 1, 1, 1, 1, 1, 1};

class Traffic : public testing::TestWithParam<double> {
 protected:
  Traffic() {
    std::ofstream(folder_ / "holes").close();
    std::filesystem::resize_file(folder_ / "holes", 64 * kGiB);
  }

  [[nodiscard]] static double data_bytes() { return GetParam() * kMemory; }
  [[nodiscard]] Array input(const Shape& shape, DType type = DType::float32) const {
    return engine_.open_raw(folder_ / "holes", type, shape);
  }
  [[nodiscard]] Array square(double bytes, DType type = DType::float32) const {
    return input(Shape(2, static_cast<std::uint64_t>(std::sqrt(bytes / size_of(type)))), type);
  }
  [[nodiscard]] Array samples() const { return input({static_cast<std::uint64_t>(data_bytes() / 4 / 500), 500}); }

  static Report plan(const std::vector<Array>& arrays, Scheduler scheduler = Scheduler::planned,
                     std::size_t devices = 1, bool linked = true) {
    flow::Machine machine{.processors = std::vector<flow::Processor>(devices, {"model", kMemory}),
                          .linked = linked,
                          .host_capacity = 64 * kGiB};
    machine.channel_rates.fill(1e15);
    machine.channel_latency = 0;
    flow::Job job = lower(arrays, std::vector(arrays.size(), flow::Sink{flow::Access::direct}), {}, machine,
                          {kMemory, machine.host_capacity, 0, devices});
    job.settle({}, machine);
    const flow::Plan made = make_plan(job.graph, machine, scheduler);
    for (flow::CommandId id = 0; id < made.commands.size(); ++id) {
      for (const flow::CommandId earlier : made.waits(id)) EXPECT_LT(earlier, id);
    }
    return describe(made, job.graph, machine);
  }

  static void expect_near_bound(const std::vector<Array>& arrays, double bound, double factor, double lag = 1.05) {
    const Report report = plan(arrays);
    EXPECT_NEAR(report.least_bytes_moved, bound, bound / 100);
    EXPECT_GE(report.bytes_moved, report.least_bytes_moved);
    EXPECT_LE(report.bytes_moved, factor * bound) << report.order;
    for (const Scheduler other : kSchedulers)
      EXPECT_LE(report.expected_seconds, lag * plan(arrays, other).expected_seconds) << to_string(other);
  }

  static Array blur(Array image, int steps) {
    for (int step = 0; step < steps; ++step) image = image.convolve(kBox, {3, 3});
    return image;
  }

  TempFolder folder_;
  flow::Engine engine_{{.devices = {Device::open("cpu")}}};
};

TEST_P(Traffic, ABlurReadsAndWritesOnce) {
  const Array blurred = blur(square(data_bytes()), 16);
  expect_near_bound({blurred}, 2 * data_bytes(), 1.001);
  EXPECT_GT(plan({blurred}, Scheduler::fifo).bytes_moved, 10 * data_bytes());
}

TEST_P(Traffic, AVeryDeepBlurGoesInBands) { expect_near_bound({blur(square(data_bytes()), 150)}, 2 * data_bytes(), 4); }

TEST_P(Traffic, StepsOfMixedSizesStillGoInOnePass) {
  Array image = square(data_bytes(), DType::uint8);
  for (int step = 0; step < 4; ++step)
    image =
        (blur(blur(image, 1).astype(DType::float32), 1).astype(DType::float64).cumsum(1) + image).astype(DType::uint8);
  expect_near_bound({image}, 2 * data_bytes(), 1.02);
}

TEST_P(Traffic, AProductIsBlocked) {
  for (const DType type : {DType::float32, DType::float64}) {
    for (const double bytes : {data_bytes() / 3, data_bytes()}) {
      const double elements = bytes / size_of(type);
      const double bound =
          std::max(3 * bytes, 2 * std::pow(elements, 1.5) / std::sqrt(kMemory / size_of(type)) * size_of(type));
      // In double precision, with five tiles a side, the link and BLAS are so even that no blocking hides all of
      // either.
      expect_near_bound({matmul(square(bytes, type), square(bytes, type).transpose())}, bound,
                        bytes == data_bytes() ? 1.9 : 1.5, type == DType::float64 ? 1.1 : 1.05);
    }
  }
}

TEST_P(Traffic, AProductsTilesGoOnWhileTheyAreAtHand) {
  const Array product = matmul(square(data_bytes() / 3), square(data_bytes() / 3));
  EXPECT_LE(plan({apply(flow::Function::maximum, product, 0).sum(1)}).bytes_moved,
            plan({product}).bytes_moved - data_bytes() / 4);
}

TEST_P(Traffic, SkinnyProductsTakeOnePassHoweverTheyLie) {
  const auto length = static_cast<std::uint64_t>(data_bytes() / 4 / 256);
  const Array wide = input({256, length});
  const Array tall = input({length, 256});
  for (const Array& product : {matmul(wide, wide.transpose()), matmul(tall.transpose(), tall), matmul(wide, tall),
                               matmul(input({256, 256}), wide), matmul(tall, input({256, 10}))}) {
    const Report report = plan({product});
    EXPECT_LE(report.bytes_moved, 1.01 * report.least_bytes_moved);
    EXPECT_LT(report.tasks, 1000);
  }
}

TEST_P(Traffic, TheBoundHoldsForAProductThatNeverLeaves) {
  const Report report = plan({matmul(input({1 << 17, 32}), input({32, 1 << 16})).min(1)});
  EXPECT_GE(report.bytes_moved, report.least_bytes_moved);
}

TEST_P(Traffic, RowsBecomeColumnsInAFewPasses) {
  const auto along = [](const Array& array, int axis) {
    return flow::map_tiles({array}, [](const flow::TileCall&) {}, {.whole_axes = {axis}});
  };
  EXPECT_LE(plan({along(along(square(data_bytes()), 1), 0)}).bytes_moved, 8 * data_bytes());
}

TEST_P(Traffic, RepeatedPassesTurnBack) {
  constexpr int kPasses = 10;
  const Array x = samples();
  const Array y = input({x.shape()[0]});
  Array w = input({500});
  for (int pass = 0; pass < kPasses; ++pass)
    w = w - matmul(x.transpose(), apply(flow::Function::tanh, matmul(x, w)) - y);
  expect_near_bound({w}, data_bytes() + (kPasses - 1) * (data_bytes() - kMemory), 1.1);
}

TEST_P(Traffic, SeveralResultsShareAPass) {
  const Array x = samples();
  expect_near_bound({x.sum(), x.max(0), x / x.sum(1, {.keepdims = true}), (x * x).cumsum(0)}, 3 * data_bytes(), 1.01);
}

TEST_P(Traffic, NormalisingTakesTwoPasses) {
  const Array x = samples();
  expect_near_bound({(x - x.mean()) / x.max()}, 3 * data_bytes() - kMemory, 1.03);
}

TEST_P(Traffic, SlicesReadOnlyWhatTheyNeed) {
  const Array x = samples();
  const std::uint64_t rows = x.shape()[0];
  EXPECT_LE(plan({x.select(0, rows / 2)}).bytes_moved, kMemory / 100);
  EXPECT_LE(plan({x.transpose().select(1, 7)}).bytes_moved, kMemory / 100);
  expect_near_bound({x.slice(0, 1, rows) - x.slice(0, 0, rows - 1)}, 2 * data_bytes(), 1.001);
}

TEST_P(Traffic, AMatrixMeetsItsTranspose) {
  const Array x = square(data_bytes());
  expect_near_bound({x + x.transpose()}, 2 * data_bytes(), 1.001);
}

TEST_P(Traffic, DevicesShareTheWork) {
  const Array x = samples();
  for (const Scheduler scheduler : kSchedulers) {
    const Report report = plan({x * 2}, scheduler, 4);
    EXPECT_EQ(report.bytes_moved, report.least_bytes_moved);
    EXPECT_LT(report.expected_seconds, plan({x * 2}, scheduler).expected_seconds / 3) << to_string(scheduler);
  }
  const Array blurred = blur(square(data_bytes()), 4);
  EXPECT_LT(plan({blurred}, Scheduler::data_aware, 8).bytes_moved, plan({blurred}, Scheduler::fifo, 8).bytes_moved);
}

TEST_P(Traffic, DevicesThatAreNotLinkedGoThroughTheHost) {
  const Array blurred = blur(square(data_bytes()), 4);
  const Report report = plan({blurred}, Scheduler::planned, 2, false);
  EXPECT_EQ(report.devices[0].peer_bytes + report.devices[1].peer_bytes, 0);
  EXPECT_GT(report.bytes_moved, plan({blurred}, Scheduler::planned, 2).bytes_moved);
}

TEST_P(Traffic, OnFourDevicesNoSchedulerMovesLess) {
  const Array x = input({static_cast<std::uint64_t>(data_bytes() / 500), 500});
  Array w = input({500});
  for (int pass = 0; pass < 5; ++pass) w = w - matmul(x.transpose(), apply(flow::Function::tanh, matmul(x, w)));
  for (const Array& result :
       {blur(square(4 * data_bytes()), 16), matmul(square(data_bytes()), square(data_bytes())), w, x.cumsum(0)}) {
    const Report report = plan({result}, Scheduler::planned, 4);
    EXPECT_LT(report.expected_seconds, plan({result}).expected_seconds / 3);
    // But for the carries of a prefix sum that is shared out.
    for (const Scheduler other : kSchedulers)
      EXPECT_LE(report.bytes_moved, 1.001 * plan({result}, other, 4).bytes_moved) << to_string(other);
  }
}

INSTANTIATE_TEST_SUITE_P(, Traffic, testing::Values(1.25, 2, 4),
                         [](const auto& ratio) { return std::to_string(std::lround(100 * ratio.param)) + "percent"; });

}  // namespace
}  // namespace headrace::test
