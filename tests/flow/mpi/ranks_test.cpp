// Each rank compares what all compute together with what it computes alone.

#include <atomic>

#include "flow/datasets.hpp"
#include "flow/random_graph.hpp"
#include "headrace/mpi_flow.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Engine;

class FlowRanks : public FlowTest {
 protected:
  FlowRanks() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    shared_ = folder_.path();
    shared_.resize(4096);
    MPI_Bcast(shared_.data(), 4096, MPI_CHAR, 0, MPI_COMM_WORLD);
    shared_.erase(shared_.find('\0'));
  }
  ~FlowRanks() override { MPI_Barrier(MPI_COMM_WORLD); }

  [[nodiscard]] flow::EngineOptions options(std::uint64_t seed, std::uint64_t device_memory = 64 * kKiB) const {
    flow::EngineOptions options{.device_memory = {device_memory},
                                .host_memory = device_memory / 4,
                                .spill_folder = folder_.path(),
                                .tile_size = 2 * kKiB,
                                .scheduler = seed % 2 == 0 ? kSchedulers[0] : kSchedulers[seed % 5]};
    for (int index = 0; index < (seed % 3 == 2 ? 2 : 1); ++index) options.devices.push_back(open({.threads = 1}));
    return options;
  }
  [[nodiscard]] Engine spread(std::uint64_t seed = 0, std::uint64_t device_memory = 64 * kKiB) const {
    return spread_over(MPI_COMM_WORLD, options(seed, device_memory));
  }

  [[nodiscard]] static std::string message_of(const std::function<void()>& call) {
    try {
      call();
    } catch (const std::exception& error) {
      return error.what();
    }
    return "";
  }

  int rank_ = 0;
  int size_ = 0;
  std::string shared_;
};

TEST_P(FlowRanks, GiveTheBitsOfOneProcess) {
  flow::Report all;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const auto compute = [&](const Engine& engine) {
      RandomGraph graph(engine, seed);
      for (int step = 0; step < 6; ++step) graph.grow();
      const Both& last = graph.grow();
      EXPECT_TRUE(equals(engine, last.lazy, last.plain));
      const Array rough = apply(flow::Function::sqrt, last.lazy.astype(DType::float32)) - 1.5;
      const Array rounded = matmul(rough.transpose(), rough.cumsum(0)) + rough.sum();
      all += engine.plan({{rounded, "unused"}});
      return engine.compute<float>(rounded);
    };
    const std::vector<float> together = compute(spread(seed));
    const std::vector<float> alone = compute(Engine(options(seed)));
    ASSERT_EQ(std::memcmp(together.data(), alone.data(), 4 * alone.size()), 0);
  }
  EXPECT_GT(all.sent_bytes, 0);
}

TEST_P(FlowRanks, ShareOutAStencilAndExchangeOnlyItsHalos) {
  const Engine engine =
      flow::spread_over(MPI_COMM_WORLD, {.devices = {device()}, .device_memory = {4 * kMiB}, .tile_size = 64 * kKiB});
  const Dense plain = Dense::random({2048, 256}, random_);
  const Dense weights = Dense::random({3, 3}, random_);
  const Array blurred =
      plain.in(engine).convolve(weights.values, weights.shape).convolve(weights.values, weights.shape);
  const flow::Report report = engine.save(blurred, shared_ + "/blurred.npy");
  ASSERT_EQ(report.devices.size(), size_);
  for (const flow::DeviceUse& use : report.devices)
    EXPECT_NEAR(use.downloaded_bytes, 4.0 * kMiB / size_, 256 * kKiB) << use.rank;
  EXPECT_EQ(report.sent_bytes, 2 * (size_ - 1) * 64 * kKiB);
  const Engine alone = make_engine(0);
  EXPECT_TRUE(equals(alone, alone.open(shared_ + "/blurred.npy"), plain.convolve(weights, {}).convolve(weights, {})));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(shared_), {}), 1);
}

TEST_P(FlowRanks, ShufflePairs) {
  flow::Report report;
  for (std::uint64_t seed = 0; seed < Table::kSpreads; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const Engine engine = spread(seed, 256 * kKiB);
    const Table table = Table::random(9000, static_cast<Table::Spread>(seed), random_);
    const Table others = Table::random(3000, Table::Spread::descending, random_);
    const flow::Pairs odd =
        table.in(engine).filter([](const flow::Columns& pair) { return pair.values[1] > -3; }).sort_by_key();
    const Table expected = table.filter([](const Table::Row& row) { return row[2] > -3; }).sorted();
    const std::vector reducers{flow::Reducer::sum, flow::Reducer::max};
    EXPECT_TRUE(equals(engine, odd, expected, &report));
    EXPECT_TRUE(equals(engine, table.in(engine).reduce_by_key(reducers), table.reduced(reducers)));
    EXPECT_TRUE(equals(engine, odd.join(others.in(engine)), expected.joined(others)));
  }
  EXPECT_GT(report.sent_bytes, 0);
}

TEST_P(FlowRanks, IterateOverASparseMatrix) {
  const Entries entries = Entries::random({2000, 2000}, 30'000, Entries::Pattern::one_long_row, random_);
  const Dense start = Dense::random({2000}, random_);
  const auto iterate = [&](const Engine& engine) {
    const flow::SparseMatrix matrix = entries.in(engine).astype(DType::float32).keep();
    Array vector = start.in(engine, DType::float32);
    for (int step = 0; step < 4; ++step) {
      const Array next = matmul(matrix, vector);
      vector = (next / apply(flow::Function::absolute, next).sum()).keep();
      engine.run({{vector}});
    }
    return engine.compute<float>(vector);
  };
  EXPECT_EQ(iterate(spread()), iterate(Engine(options(0))));
}

TEST_P(FlowRanks, AllHearOfAFailureAndLoseNothing) {
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    const Engine engine = spread(seed, 48 * kKiB);
    RandomGraph graph(engine, 100 + seed);
    std::vector<Both> kept;
    for (int round = 0; round < 4; ++round) {
      const Both& made = graph.grow();
      kept.push_back({made.lazy.keep(), made.plain});
      engine.run({{kept.back().lazy}});
      const int culprit = static_cast<int>(random_() % size_);
      std::atomic<int> calls_left = random_() % 2;
      const Array failing = flow::map_tiles({graph.grow().lazy}, [&](const flow::TileCall& /*call*/) {
        if (rank_ == culprit && calls_left-- == 0) throw std::runtime_error("planted");
      });
      const std::string message = message_of(
          [&] { (void)engine.compute<double>((failing.sum() + kept.front().lazy.sum()).astype(DType::float64)); });
      int thrown = rank_ == culprit && calls_left < 0 ? 1 : 0;
      MPI_Bcast(&thrown, 1, MPI_INT, culprit, MPI_COMM_WORLD);
      EXPECT_EQ(message, thrown == 0        ? ""
                         : rank_ == culprit ? "planted"
                                            : "rank " + std::to_string(culprit) + " failed: planted");
      failures += thrown;
    }
    for (const Both& each : kept) ASSERT_TRUE(equals(engine, each.lazy, each.plain));
  }
  EXPECT_GT(failures, 8);
}

TEST_P(FlowRanks, PublishNothingWhenOneCannotDoItsPart) {
  const Engine engine = spread();
  const Array array = Dense::random({100, 100}, random_).in(engine);
  const std::string elsewhere = message_of([&] { engine.save(array, folder_ / "a.npy"); });
  EXPECT_NE(elsewhere.find("do not share that folder"), std::string::npos) << elsewhere;
  const auto stop = [&](const Progress& progress) {
    if (rank_ == size_ - 1 && progress.stage == "saving") throw Error(Errc::no_space, "full");
  };
  EXPECT_EQ(failure_of([&] { engine.save(array, shared_ + "/a.npy", {.progress = stop}); }),
            rank_ == size_ - 1 ? Errc::no_space : Errc::peer_failed);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(std::filesystem::is_empty(shared_));
}

TEST_P(FlowRanks, RefuseToRunDifferentJobs) {
  const Engine engine = spread();
  const Dense plain = Dense::random({50, 50}, random_);
  const Array array = plain.in(engine);
  const flow::Output output{array, "a"};
  const std::vector outputs{output};
  const std::vector<std::function<void()>> calls{
      [&] { (void)engine.compute<double>(array + rank_); },
      [&] { (void)engine.compute<double>(array.slice(0, 0, 1 + rank_)); },
      [&] { (void)engine.compute<double>(array, {kSchedulers[rank_ % 2]}); },
      [&] { engine.save(array, shared_ + "/" + std::to_string(rank_)); },
      [&] { (void)(rank_ == 0 ? engine.plan(outputs) : engine.run(outputs)); },
      [&] { rank_ == 0 ? (void)spread() : (void)engine.compute<double>(array); }};
  for (const auto& call : calls) EXPECT_EQ(failure_of(call), Errc::invalid_argument) << &call - calls.data();
  EXPECT_TRUE(equals(engine, array, plain));
}

TEST_P(FlowRanks, MayLetGoOfArraysAtDifferentTimes) {
  const Engine engine = spread();
  const Dense plain = Dense::random({90, 90}, random_);
  std::vector<Array> kept;
  for (int step = 0; step < 8; ++step) {
    const Array made = (plain.in(engine) + 0).keep();
    EXPECT_TRUE(equals(engine, made, plain));
    if (step % size_ == rank_) kept.push_back(made);
    EXPECT_TRUE(equals(engine, made.transpose(), plain.transpose({1, 0})));
  }
}

HEADRACE_TEST_ON_EVERY_DEVICE(FlowRanks);

}  // namespace
}  // namespace headrace::test
