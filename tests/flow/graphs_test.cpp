// Seeded random graphs, in memory so tight that every tier is in use.

#include <cmath>
#include <string>

#include "flow/dense.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Engine;
using flow::Report;

struct Both {
  Array lazy;
  Dense plain;
};

// Its values stay small whole numbers.
class RandomGraph {
 public:
  RandomGraph(const Engine& engine, std::uint64_t seed)
      : engine_(engine), random_(seed), lengths_{30 + random_() % 60, 30 + random_() % 60} {
    pool_.push_back(source({lengths_[0], lengths_[1]}));
  }

  const Both& grow() {
    const Both a = pool_[pool_.size() - 1 - random_size(pool_.size() - 1, random_)];
    Both made = step(a);
    made = {apply(flow::Function::remainder, made.lazy, 7), Dense::of(made.plain.shape, [&](const Dense::Index& at) {
              return made.plain.at(at) - 7 * std::floor(made.plain.at(at) / 7);
            })};
    if (random_() % 5 == 0) made.lazy = made.lazy.keep();
    return pool_.emplace_back(made);
  }

  [[nodiscard]] const std::vector<Both>& pool() const { return pool_; }

 private:
  Both source(const Shape& shape) {
    const Dense plain = Dense::random(shape, random_);
    const Array lazy = plain.in(engine_);
    return {(random_() % 3 == 0 ? lazy.keep() : lazy).astype(random_() % 2 == 0 ? DType::float32 : DType::float64),
            plain};
  }

  Both partner(const Shape& shape) {
    for (const Both& other : pool_) {
      if (other.plain.shape == shape && random_() % 2 == 0) return other;
    }
    return source(shape);
  }

  static Both add(const Both& a, const Both& b) {
    return {a.lazy + 2 * b.lazy,
            Dense::of(a.plain.shape, [&](const Dense::Index& at) { return a.plain.at(at) + 2 * b.plain.at(at); })};
  }

  Both step(const Both& a) {
    const int axis = random_() % 2;
    switch (random_() % 8) {
      case 0:
        return add(a, partner(a.plain.shape));
      case 1:
        return {a.lazy.transpose(), a.plain.transpose({1, 0})};
      case 2:
        return add(a, {a.lazy.sum({{axis}}, true), a.plain.reduce(axis, std::plus())});
      case 3:
        return {a.lazy.cumsum(axis), a.plain.cumsum(axis)};
      case 4: {
        const Both b = partner({a.plain.shape[1], random_() % 3 == 0 ? 1 : lengths_[axis]});
        const Both product{matmul(a.lazy, b.lazy), a.plain.matmul(b.plain)};
        return b.plain.shape[1] == 1 ? add(a, product) : product;
      }
      case 5: {
        const std::uint64_t index = random_() % a.plain.shape[axis];
        Shape shape = a.plain.shape;
        shape[axis] = 1;
        return add(a, {a.lazy.select(axis, index).expand_dims(axis), Dense::of(shape, [&](Dense::Index at) {
                         at[axis] = index;
                         return a.plain.at(at);
                       })});
      }
      default: {
        const Dense weights = Dense::random({1 + random_() % 4, 1 + random_() % 4}, random_);
        const flow::Border border{static_cast<flow::Edge>(random_() % 5), 1};
        return {a.lazy.convolve(weights.values, weights.shape, border), a.plain.convolve(weights, border)};
      }
    }
  }

  const Engine& engine_;
  std::mt19937_64 random_;
  std::array<std::uint64_t, 2> lengths_;
  std::vector<Both> pool_;
};

class Graphs : public FlowTest {
 protected:
  static constexpr std::uint64_t kTile = 2 * kKiB;

  [[nodiscard]] Engine tight_engine(std::uint64_t seed, flow::Scheduler scheduler,
                                    std::uint64_t device_bytes = 0) const {
    flow::EngineOptions options{.host_bytes = (2 + seed % 7) * kTile,
                                .spill_folder = folder_.path(),
                                .tile_bytes = kTile,
                                .scheduler = scheduler};
    for (std::uint64_t index = 0; index < (seed % 3 == 2 && device_bytes == 0 ? 3 : 1); ++index) {
      options.devices.push_back(open({.threads = 2}));
      options.device_bytes.push_back(device_bytes != 0 ? device_bytes : (22 + seed % 11 - 9 * index) * kTile);
    }
    return Engine(options);
  }

  static void expect_within_budgets(const Report& report, const Engine& engine) {
    for (std::size_t index = 0; index < report.devices.size(); ++index) {
      EXPECT_LE(report.devices[index].peak_bytes, engine.budgets().device_bytes[index]);
    }
    EXPECT_LE(report.peak_host_bytes, engine.budgets().host_bytes);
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
      const Array rounded = matmul(rough.transpose(), rough.cumsum(0)) + rough.sum() + matmul(rough.sum({{1}}), rough);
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
    const auto attempt = [&](std::uint64_t device_bytes) {
      const Engine engine = tight_engine(seed, kSchedulers[seed % kSchedulers.size()], device_bytes);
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
