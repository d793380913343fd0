#include <cmath>

#include "flow/datasets.hpp"
#include "flow/pairs/windows.hpp"

namespace headrace::test {
namespace {

using flow::Columns;
using flow::Engine;
using flow::Reducer;
using Spread = Table::Spread;

class KeyedPairs : public FlowTest {
 protected:
  // A window has up to 2,048 pairs, and a merge takes five runs.
  [[nodiscard]] Engine tight_engine(std::uint64_t seed) const {
    flow::EngineOptions options{.host_memory = 64 * kKiB,
                                .spill_folder = folder_.path(),
                                .tile_size = 2 * kKiB,
                                .scheduler = kSchedulers[seed % 5]};
    for (std::uint64_t index = 0; index < (seed % 4 == 3 ? 3 : 1); ++index) {
      options.devices.push_back(open({.threads = 2}));
      options.device_memory.push_back((192 + 64 * index) * kKiB);
    }
    return Engine(options);
  }

  // Each spread of keys, at lengths around those of a block and a window.
  void for_each_case(const std::function<void(const Engine&, const Table&, DType)>& body) {
    constexpr std::array kLengths{0, 1, 2, 255, 256, 257, 2048, 2049, 5000, 7001, 9999, 12345};
    constexpr std::array kKeyTypes{DType::int64, DType::float32, DType::int16, DType::float64, DType::int32};
    for (std::uint64_t seed = 0; seed < 18; ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      const std::size_t length = kLengths[seed < 12 ? seed : 23 - seed];
      body(tight_engine(seed), Table::random(length, static_cast<Spread>(seed % Table::kSpreads), random_),
           kKeyTypes[seed / 2 % 5]);
    }
  }
};

TEST_P(KeyedPairs, SortStably) {
  flow::Report report;
  for_each_case([&](const Engine& engine, const Table& table, DType type) {
    EXPECT_TRUE(equals(engine, table.in(engine, type).sort_by_key(), table.sorted(), &report));
  });
  EXPECT_GT(report.spill_read_bytes, 0);
}

TEST_P(KeyedPairs, SortAsNumPyDoesAndKeepEachKeysBits) {
  const Engine engine = make_engine(0);
  const std::vector<double> keys{NAN, 0.0, INFINITY, -0.0, -NAN, -1, 0.0, -INFINITY, 5e-324};
  const std::vector<std::int32_t> positions{0, 1, 2, 3, 4, 5, 6, 7, 8};
  for (const DType type : {DType::float64, DType::float32, DType::float16, DType::bfloat16}) {
    const flow::Pairs pairs(engine.view(as_array(keys)).astype(type), engine.view(as_array(positions)));
    const Columns sorted = pairs.sort_by_key().columns();
    EXPECT_EQ(engine.compute<std::int32_t>(sorted.values[0]), (std::vector{7, 5, 1, 3, 6, 8, 2, 0, 4}));
    EXPECT_TRUE(std::signbit(engine.compute<double>(sorted.keys.astype(DType::float64))[3]));
    const auto counts =
        type == DType::float64 ? std::vector<std::int64_t>{1, 1, 3, 1, 1, 2} : std::vector<std::int64_t>{1, 1, 4, 1, 2};
    EXPECT_EQ(engine.compute<std::int64_t>(pairs.reduce_by_key({Reducer::count}).columns().values[0]), counts);
  }
  const std::vector<std::uint64_t> large{UINT64_MAX, 0, std::uint64_t{1} << 63};
  EXPECT_EQ(
      engine.compute<std::uint64_t>(flow::Pairs(Columns{engine.view(as_array(large))}).sort_by_key().columns().keys),
      (std::vector{large[1], large[2], large[0]}));
}

TEST_P(KeyedPairs, FilterInOrder) {
  for_each_case([&](const Engine& engine, const Table& table, DType type) {
    const double bound = static_cast<double>(random_() % 11) - 5;
    const flow::Pairs above =
        table.in(engine, type).filter([&](const Columns& pair) { return pair.values[1] > bound; });
    const Table expected = table.filter([&](const Table::Row& row) { return row[2] > bound; });
    EXPECT_TRUE(equals(engine, above, expected));
    const flow::Pairs rare =
        above.filter([](const Columns& pair) { return apply(flow::Function::remainder, pair.values[0], 997) < 2; });
    EXPECT_TRUE(
        equals(engine, rare, expected.filter([](const Table::Row& row) { return std::fmod(row[1], 997) < 2; })));
  });
}

TEST_P(KeyedPairs, ReduceByKey) {
  for_each_case([&](const Engine& engine, const Table& table, DType type) {
    const std::vector reducers{static_cast<Reducer>(random_() % 5), static_cast<Reducer>(random_() % 5)};
    const flow::Pairs pairs = table.in(engine, type);
    EXPECT_TRUE(equals(engine, (random_() % 4 == 0 ? pairs.sort_by_key() : pairs).reduce_by_key(reducers),
                       table.reduced(reducers)));
  });
}

TEST_P(KeyedPairs, JoinEitherWayRound) {
  for_each_case([&](const Engine& engine, const Table& table, DType type) {
    Table others = Table::random(table.rows.size() / 3, Spread::distinct, random_);
    others.rows.insert(others.rows.end(), {{3, -1, 0}, {5, -2, 1}, {3, -3, 2}});
    const flow::Pairs left = table.in(engine, type);
    const flow::Pairs right = others.in(engine, DType::int32);
    EXPECT_TRUE(random_() % 2 == 0 ? equals(engine, left.join(right), table.joined(others))
                                   : equals(engine, right.join(left), others.joined(table)));
  });
}

TEST_P(KeyedPairs, JoinOneKeyWithItselfWithinTheBudget) {
  const Engine engine = tight_engine(0);
  const Table left = Table::random(70, Spread::one_heavy, random_);
  const Table right = Table::random(700, Spread::one_heavy, random_);
  flow::Report report;
  EXPECT_TRUE(equals(engine, left.in(engine).join(right.in(engine)), left.joined(right), &report));
  EXPECT_LE(report.peak_device_bytes, engine.budgets().device_memory[0]);
  EXPECT_LT(report.tasks, 5000);
}

// Past one group of each of a GPU's levels, and with a sort that takes CUB's large path.
TEST_P(KeyedPairs, FoldLongGroupsInLargeTiles) {
  const Engine engine = make_engine(0, 64 * kMiB);
  for (const Spread spread : {Spread::one_heavy, Spread::few}) {
    const Table table = Table::random(150'000, spread, random_);
    const std::vector reducers{Reducer::sum, spread == Spread::few ? Reducer::min : Reducer::max};
    EXPECT_TRUE(equals(engine, table.in(engine).reduce_by_key(reducers), table.reduced(reducers)));
  }
}

TEST_P(KeyedPairs, RunNothingUntilAskedAndEachPhaseOnce) {
  const Engine engine = tight_engine(0);
  const Table table = Table::random(5000, Spread::few, random_);
  int calls = 0;
  const flow::Pairs swapped = table.in(engine).sort_by_key().map([&](const Columns& pair) {
    ++calls;
    return Columns{pair.values[1], {pair.keys * 2, Dense{{}, {1}}.in(engine)}};
  });
  EXPECT_EQ(swapped.key_type(), DType::int8);
  Table expected{3};
  for (const Table::Row& row : table.sorted().rows) expected.rows.push_back({row[2], 2 * row[0], 1});
  EXPECT_GT(swapped.prepare().tasks, 0);
  EXPECT_EQ(swapped.prepare().tasks, 0);
  EXPECT_TRUE(equals(engine, swapped, expected));
  EXPECT_TRUE(equals(engine, swapped.sort_by_key(), expected.sorted()));
  EXPECT_EQ(calls, 1);
}

TEST_P(KeyedPairs, GoOnAfterAPhaseHasFailed) {
  const Engine engine = tight_engine(0);
  const Table table = Table::random(6000, Spread::distinct, random_);
  const std::vector reducers{Reducer::sum, Reducer::sum};
  const flow::Pairs sums = table.in(engine).reduce_by_key();
  for (int calls = 0; calls < 4; ++calls) {
    int left = calls;
    const auto stop = [&](const Progress& /*progress*/) {
      if (left-- == 0) throw Error(Errc::cancelled, "stop");
    };
    EXPECT_EQ(failure_of([&] { sums.prepare({.progress = stop}); }), Errc::cancelled);
  }
  EXPECT_TRUE(equals(engine, sums, table.reduced(reducers)));
}

TEST_P(KeyedPairs, RefuseWhatDoesNotFitTogether) {
  const Engine engine = make_engine(0);
  const flow::Pairs pairs = Table::random(10, Spread::few, random_).in(engine);
  const Columns columns = pairs.columns();
  const flow::Pairs later = pairs.sort_by_key();
  const std::vector<std::function<void()>> calls{
      [&] { flow::Pairs(columns.keys, columns.keys.slice(0, 0, 9)); },
      [&] { flow::Pairs(columns.keys.expand_dims(0), columns.keys.expand_dims(0)); },
      [&] {
        (void)pairs.reduce_by_key({Reducer::sum, Reducer::sum, Reducer::sum});
      },
      [&] { (void)pairs.join(Table::random(10, Spread::few, random_).in(engine, DType::float32)); },
      [&] { (void)pairs.join(Table::random(10, Spread::few, random_).in(make_engine(0))); },
      [&] { (void)later.filter([](const Columns& pair) { return pair.keys > pair.keys.mean(); }); },
      [&] { (void)later.filter([&](const Columns& /*pair*/) { return columns.keys; }); },
      [&] { (void)later.map([](const Columns& pair) { return Columns{pair.keys.cumsum(0)}; }); },
      [&] {
        (void)later.filter([&](const Columns& pair) {
          (void)engine.compute<std::int64_t>(pair.keys.max());
          return pair.keys;
        });
      }};
  for (const auto& call : calls) EXPECT_EQ(failure_of(call), Errc::invalid_argument) << &call - calls.data();
}

HEADRACE_TEST_ON_EVERY_DEVICE(KeyedPairs);

TEST(SortWindows, HoldTheRanksThatTheyGive) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    const std::uint32_t block = 1 << random() % 4;
    const std::uint64_t fan = 2 + random() % 6;
    const std::uint64_t run = block * (1 + random() % 30);
    const std::uint64_t most = 6 * fan * block + random() % 20;
    const std::uint64_t range = 1 + random_size(1000, random);
    using Element = std::pair<std::uint64_t, std::size_t>;
    std::vector<Element> all(1 + random() % (3 * fan * run));
    const auto sort_each = [](std::vector<Element> elements, std::size_t length) {
      for (std::size_t at = 0; at < elements.size(); at += length)
        std::sort(&elements[at], &elements[at] + std::min(length, elements.size() - at));
      return elements;
    };
    for (std::size_t at = 0; at < all.size(); ++at) all[at] = {random() % range + (round % 3 == 0 ? at / 2 : 0), at};
    all = sort_each(all, run);
    std::vector<std::uint64_t> first_keys;
    for (std::size_t at = 0; at < all.size(); at += block) first_keys.push_back(all[at].first);

    std::vector<Element> merged;
    for (const flow::SortWindow& window : flow::plan_merges({all.size(), block, run / block, first_keys}, fan, most)) {
      std::vector<Element> held;
      for (const std::size_t each : window.blocks)
        held.insert(held.end(), all.begin() + each * block, all.begin() + std::min((each + 1) * block, all.size()));
      ASSERT_LE(held.size(), most);
      ASSERT_LE(window.skip + window.count, held.size());
      std::sort(held.begin(), held.end());
      merged.insert(merged.end(), held.begin() + window.skip, held.begin() + window.skip + window.count);
    }
    ASSERT_EQ(merged, sort_each(all, fan * run)) << "round " << round;
  }
}

}  // namespace
}  // namespace headrace::test
