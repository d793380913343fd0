// Kept values, files, and how runs end.

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "flow/dense.hpp"
#include "flow/graph/node.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Engine;

// Stands in for a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

class Runs : public FlowTest {
 protected:
  [[nodiscard]] std::size_t count_files() const {
    return std::distance(std::filesystem::directory_iterator(folder_.path()), std::filesystem::directory_iterator());
  }

  const Dense plain_ = Dense::random({256, 128}, random_);
};

TEST_P(Runs, ALoopDoesNotReloadWhatFits) {
  const Engine engine = make_engine(8 * kKiB);
  const Array x = plain_.in(engine).keep();
  double total = 0;
  const std::vector<flow::Output> sum{{x.sum(), Span(&total, 8, Memory::host)}};
  EXPECT_EQ(engine.run(sum).bytes_moved, 256 * kKiB + 8);
  EXPECT_EQ(engine.run(sum).bytes_moved, 8);
}

TEST_P(Runs, ALoopReloadsOnlyWhatDoesNotFit) {
  constexpr std::uint64_t kData = 256 * kKiB;
  constexpr std::uint64_t kBudget = 200 * kKiB;
  const Engine engine = make_engine(2 * kKiB, kBudget);
  const Array x = plain_.in(engine).keep();
  for (int pass = 0; pass < 6; ++pass) {
    double most = 0;
    const flow::Report report = engine.run({{(x + pass).max(), Span(&most, 8, Memory::host)}});
    EXPECT_EQ(most, 4 + pass);
    EXPECT_LE(report.bytes_moved, pass == 0 ? kData + kKiB : kData - kBudget + 20 * kKiB);
  }
}

TEST_P(Runs, AKeptValueLetsGoOfItsPast) {
  const Engine engine = make_engine(64 * kKiB);
  Array x = plain_.in(engine);
  std::vector<std::weak_ptr<flow::Node>> past;
  std::uint64_t peak = 0;
  for (int step = 0; step < 100; ++step) {
    past.push_back(x.node());
    x = (1 - x).keep();
    peak = std::max(peak, engine.run({{x}}).peak_device_bytes);
  }
  EXPECT_LE(peak, 3 * 256 * kKiB);
  EXPECT_TRUE(std::all_of(past.begin(), past.end(), [](const auto& node) { return node.expired(); }));
  EXPECT_TRUE(equals(engine, x, plain_));
}

TEST_P(Runs, AKeptValueIsCutAnewWhereItMustBe) {
  const Engine engine = make_engine(4 * kKiB, 64 * kKiB, 32 * kKiB);
  const Dense square = Dense::random({70, 70}, random_);
  for (const Array& x : {square.in(engine).keep(), (square.in(engine) + 0).keep()}) {
    engine.run({{x}});
    EXPECT_TRUE(equals(engine, matmul(x, x), square.matmul(square)));
    EXPECT_TRUE(equals(engine, x, square));
  }
}

TEST_P(Runs, APlanIsWhatTheRunDoes) {
  const Engine engine = make_engine(4 * kKiB, 64 * kKiB, 32 * kKiB);
  const Array x = plain_.in(engine).cumsum(1);
  const std::vector<flow::Output> outputs{{x - x.mean(), folder_ / "out.npy"}};
  const flow::Report planned = engine.plan(outputs);
  EXPECT_EQ(count_files(), 0);
  const flow::Report done = engine.run(outputs);
  EXPECT_EQ(std::tie(planned.bytes_moved, planned.peak_device_bytes, planned.peak_spill_bytes),
            std::tie(done.bytes_moved, done.peak_device_bytes, done.peak_spill_bytes));
  EXPECT_GT(done.peak_spill_bytes, 0);
  EXPECT_EQ(done.written_bytes, 256 * kKiB);
  EXPECT_EQ(count_files(), 1);
}

TEST_P(Runs, TakeNoMoreDeviceMemoryThanTheyReport) {
  const std::uint64_t before = device().backend().unspent_budget();
  const Engine engine = make_engine(16 * kKiB, 4 * kMiB);
  const flow::Report report = engine.save(plain_.in(engine)*2, folder_ / "out.npy");
  // The strict device has no way to grow a block.
  if (GetParam() == "strict") return;
  EXPECT_EQ(before - device().backend().unspent_budget(), report.peak_device_bytes);
  engine.trim();
  EXPECT_EQ(device().backend().unspent_budget(), before);
}

TEST_P(Runs, SaveOverTheirInput) {
  const Engine engine = make_engine(4 * kKiB, 64 * kKiB, 32 * kKiB);
  engine.save(plain_.in(engine), folder_ / "a.npy");
  const Array old = engine.open(folder_ / "a.npy");
  engine.save(old.transpose(), folder_ / "a.npy");
  EXPECT_TRUE(equals(engine, engine.open(folder_ / "a.npy"), plain_.transpose({1, 0})));
  EXPECT_TRUE(equals(engine, old, plain_));
  EXPECT_EQ(count_files(), 1);
}

TEST_P(Runs, AKeptFileThatIsAllInMemoryOutlivesTheFile) {
  const Engine engine = make_engine(16 * kKiB);
  engine.save(plain_.in(engine), folder_ / "a.npy");
  const Array kept = engine.open(folder_ / "a.npy").keep();
  engine.run({{kept}});
  std::filesystem::resize_file(folder_ / "a.npy", 0);
  EXPECT_TRUE(equals(engine, kept + 0, plain_));
}

TEST_P(Runs, RefuseToFillTheirOwnInput) {
  const Engine engine = make_engine(0);
  std::vector<double> values = plain_.values;
  const Span memory(values.data(), values.size() * 8, Memory::host);
  const Array x = engine.view({.type = DType::float64, .shape = plain_.shape, .data = memory});
  EXPECT_EQ(failure_of([&] { engine.run({{x.transpose(), memory}}); }), Errc::invalid_argument);
  EXPECT_EQ(values, plain_.values);
}

TEST_P(Runs, EndWithTheCauseAndLeaveNothing) {
  const Engine engine = make_engine(4 * kKiB, 64 * kKiB, 32 * kKiB);
  engine.save(plain_.in(engine), folder_ / "in.npy");
  put_file(folder_ / "out.npy", bytes_of("before"));
  const Array kept = (plain_.in(engine) + 0).keep();
  engine.run({{kept}});
  const Array input = engine.open(folder_ / "in.npy");
  const auto save = [&](const Array& array, const flow::RunOptions& options = {}) {
    return failure_of([&] { engine.save(array, folder_ / "out.npy", options); });
  };

  EXPECT_EQ(save(input + kept, {.progress = [](const Progress&) { throw Error(Errc::cancelled, "stop"); }}),
            Errc::cancelled);
  EXPECT_EQ(save(flow::map_tiles({input}, [&](const flow::TileCall&) { engine.trim(); })), Errc::invalid_argument);
  {
    const FileSizeLimit limit(300 * kKiB);
    const Array spilling = input.cumsum(1) + kept;
    EXPECT_EQ(save(spilling - spilling.mean()), Errc::no_space);
  }
  const auto truncate = [&](const flow::TileCall&) { std::filesystem::resize_file(folder_ / "in.npy", 1000); };
  EXPECT_EQ(save(flow::map_tiles({input + kept}, truncate)), Errc::truncated);
  EXPECT_EQ(save(input), Errc::truncated);
  EXPECT_EQ(failure_of([&] { (void)engine.open(folder_ / "in.npy"); }), Errc::truncated);

  EXPECT_EQ(count_files(), 2);
  EXPECT_EQ(get_file(folder_ / "out.npy").size(), 6);
  EXPECT_TRUE(equals(engine, kept, plain_));
}

TEST_P(Runs, AreRefusedWhereATierIsTooSmall) {
  const auto run = [&](std::uint64_t host_memory, std::uint64_t spill_space) {
    const Engine engine({.devices = {device()},
                         .device_memory = {64 * kKiB},
                         .host_memory = host_memory,
                         .spill_space = spill_space,
                         .spill_folder = folder_.path(),
                         .tile_size = 4 * kKiB});
    const Array x = plain_.in(engine).cumsum(1);
    return failure_of([&] { engine.save(x - x.mean(), folder_ / "out.npy"); });
  };
  EXPECT_EQ(run(4 * kKiB - 1, kMiB), Errc::out_of_memory);
  EXPECT_EQ(run(4 * kKiB, 100 * kKiB), Errc::no_space);
  EXPECT_EQ(count_files(), 0);
  EXPECT_EQ(run(4 * kKiB, kMiB), std::nullopt);
  EXPECT_EQ(run(256 * kKiB, 0), std::nullopt);
}

TEST_P(Runs, ShareTilesBetweenUnequalDevicesWithoutReloading) {
  const Engine engine({.devices = {device(), open()},
                       .device_memory = {256 * kKiB, 768 * kKiB},
                       .host_memory = kMiB,
                       .tile_size = 4 * kKiB});
  const Dense weights = Dense::random({3, 3}, random_);
  const Array x = plain_.in(engine).keep();
  const Array twice = x.convolve(weights.values, {3, 3}).convolve(weights.values, {3, 3});
  const flow::Report report = engine.save(twice, folder_ / "out.npy");
  EXPECT_EQ(report.devices[0].uploaded_bytes + report.devices[1].uploaded_bytes, 256 * kKiB);
  EXPECT_GT(report.devices[0].peer_bytes + report.devices[1].peer_bytes, 0);
  for (const flow::DeviceUse& use : report.devices) EXPECT_GT(use.downloaded_bytes, 32 * kKiB);
  EXPECT_TRUE(equals(engine, engine.open(folder_ / "out.npy"), plain_.convolve(weights, {}).convolve(weights, {})));
}

TEST_P(Runs, TakeTurnsBetweenThreads) {
  const Engine engine = make_engine(16 * kKiB, 128 * kKiB, 64 * kKiB);
  const Array x = plain_.in(engine) + 0;
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 5; ++round) EXPECT_TRUE(equals(engine, (-(-x.keep())).keep(), plain_));
    });
  }
}

HEADRACE_TEST_ON_EVERY_DEVICE(Runs);

}  // namespace
}  // namespace headrace::test
