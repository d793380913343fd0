// Seeded random graphs, in memory so tight that every tier is in use.

#include <string>

#include "flow/random_graph.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Engine;
using flow::Report;

class Graphs : public FlowTest {
 protected:
  static constexpr std::uint64_t kTile = 2 * kKiB;

  [[nodiscard]] Engine tight_engine(std::uint64_t seed, flow::Scheduler scheduler,
                                    std::uint64_t device_memory = 0) const {
    flow::EngineOptions options{.host_memory = (2 + seed % 7) * kTile,
                                .spill_folder = folder_.path(),
                                .tile_size = kTile,
                                .scheduler = scheduler};
    for (std::uint64_t index = 0; index < (seed % 3 == 2 && device_memory == 0 ? 3 : 1); ++index) {
      options.devices.push_back(open({.threads = 2}));
      options.device_memory.push_back(device_memory != 0 ? device_memory : (22 + seed % 11 - 9 * index) * kTile);
    }
    return Engine(options);
  }

  static void expect_within_budgets(const Report& report, const Engine& engine) {
    for (std::size_t index = 0; index < report.devices.size(); ++index) {
      EXPECT_LE(report.devices[index].peak_bytes, engine.budgets().device_memory[index]);
    }
    EXPECT_LE(report.peak_host_bytes, engine.budgets().host_memory);
    EXPECT_GE(report.bytes_moved, report.least_bytes_moved);
  }
};

TEST_P(Graphs, GiveTheSameBitsUnderEveryScheduler) {
  std::uint64_t spilled = 0;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    std::vector<float> first;
    for (const flow::Scheduler scheduler : kSchedulers) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << to_string(scheduler));
      const Engine engine = tight_engine(seed, scheduler);
      RandomGraph graph(engine, seed);
      for (int step = 0; step < 7; ++step) graph.grow();
      const Both& last = graph.grow();
      // Here the order of every sum shows.
      const Array rough = apply(flow::Function::sqrt, last.lazy.astype(DType::float32)) - 1.5;
      const Array rounded = matmul(rough.transpose(), rough.cumsum(0)) + rough.sum() + matmul(rough.sum(1), rough);
      const Array exact = last.lazy.astype(DType::float64);
      std::vector<double> values(last.plain.values.size());
      std::vector<float> bits(rounded.shape()[0] * rounded.shape()[1]);
      const Report report = engine.run({{exact, Span(values.data(), values.size() * 8, Memory::host)},
                                        {rounded, Span(bits.data(), bits.size() * 4, Memory::host)}});
      expect_within_budgets(report, engine);
      spilled += report.spill_read_bytes;
      ASSERT_EQ(values, last.plain.values);
      if (first.empty()) first = bits;
      ASSERT_EQ(std::memcmp(bits.data(), first.data(), bits.size() * 4), 0);
    }
  }
  EXPECT_GT(spilled, 0);
}

TEST_P(Graphs, KeepTheirValuesThroughRunsThatFailAnywhere) {
  struct Planted {};
  int failures = 0;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const Engine engine = tight_engine(seed, kSchedulers[seed % kSchedulers.size()]);
    RandomGraph graph(engine, 100 + seed);
    std::vector<Both> kept;
    for (int round = 0; round < 5; ++round) {
      const Both& made = graph.grow();
      kept.push_back({made.lazy.keep(), made.plain});
      expect_within_budgets(engine.run({{kept.back().lazy}}), engine);
      std::atomic<int> calls_left = random_() % 6;
      const Array failing = flow::map_tiles({graph.grow().lazy}, [&](const flow::TileCall& /*call*/) {
        if (calls_left-- == 0) throw Planted();
      });
      try {
        (void)engine.compute<double>((failing.sum() + kept.front().lazy.sum()).astype(DType::float64));
      } catch (const Planted&) {
        ++failures;
      }
      if (round == 3) engine.trim();
    }
    for (const Both& each : kept) ASSERT_TRUE(equals(engine, each.lazy, each.plain));
  }
  EXPECT_GT(failures, 25);
}

TEST_P(Graphs, FinishInJustTheMemoryThatTheRefusalNames) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    const auto attempt = [&](std::uint64_t device_memory) {
      const Engine engine = tight_engine(seed, kSchedulers[seed % kSchedulers.size()], device_memory);
      RandomGraph graph(engine, 200 + seed);
      for (int step = 0; step < 4; ++step) graph.grow();
      EXPECT_TRUE(equals(engine, graph.pool().back().lazy, graph.pool().back().plain));
    };
    try {
      attempt(1);
      FAIL() << "one byte was enough";
    } catch (const Error& error) {
      const std::string message = error.what();
      const std::uint64_t needed = std::stoull(message.substr(message.find("needs ") + 6));
      attempt(needed);
      EXPECT_EQ(failure_of([&] { attempt(needed - 1); }), Errc::out_of_memory);
    }
  }
}

HEADRACE_TEST_ON_EVERY_DEVICE(Graphs);

}  // namespace
}  // namespace headrace::test
