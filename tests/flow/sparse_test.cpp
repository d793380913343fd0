#include <fstream>

#include "flow/datasets.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Engine;
using flow::SparseMatrix;
using Pattern = Entries::Pattern;

using SparseProducts = FlowTest;

TEST_P(SparseProducts, EqualPlainLoopsInTightMemory) {
  constexpr std::array kTypes{DType::float32, DType::float64, DType::int32};
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    flow::EngineOptions options{.host_memory = 16 * kKiB,
                                .spill_folder = folder_.path(),
                                .tile_size = kKiB,
                                .scheduler = kSchedulers[seed % 5]};
    for (std::uint64_t index = 0; index < (seed % 7 == 6 ? 3 : 1); ++index) {
      options.devices.push_back(open({.threads = 2}));
      options.device_memory.push_back((24 + 16 * index) * kKiB);
    }
    const Engine engine(options);
    const Shape shape{1 + random_size(2000, random_), 1 + random_size(3000, random_)};
    Entries entries =
        Entries::random(shape, random_size(6000, random_), static_cast<Pattern>(seed % Entries::kPatterns), random_);
    if (seed % 9 == 8) entries.values.clear();
    const DType type = kTypes[seed % 3];
    const SparseMatrix matrix =
        seed % 2 == 0 ? entries.in(engine).astype(type) : entries.in(engine).astype(type).keep();
    const Dense vector = Dense::random({shape[1]}, random_);
    const Array product = matmul(matrix, vector.in(engine, type));
    EXPECT_EQ(product.type(), type);
    EXPECT_TRUE(equals(engine, product, entries.times(vector)));
    const Dense block = Dense::random(
        {1 + random_size(std::min<std::uint64_t>(20'000 / std::max(shape[0], shape[1]), 400), random_), shape[0]},
        random_);
    EXPECT_TRUE(equals(engine, matmul(block.in(engine, type), matrix),
                       entries.transpose().times(block.transpose({1, 0})).transpose({1, 0})));
  }
}

// Past one group of each of a GPU's levels.
TEST_P(SparseProducts, SumLongRowsInLargeTiles) {
  const Engine engine = make_engine(0, 256 * kMiB);
  const Entries entries = Entries::random({300, 5000}, 200'000, Pattern::one_long_row, random_);
  const SparseMatrix matrix = entries.in(engine);
  for (const Shape& shape : {Shape{5000}, Shape{5000, 3}, Shape{5000, 37}}) {
    const Dense dense = Dense::random(shape, random_);
    EXPECT_TRUE(equals(engine, matmul(matrix, dense.in(engine)), entries.times(dense)));
    EXPECT_TRUE(
        equals(engine, matmul(matrix.astype(DType::int8), dense.in(engine, DType::int32)), entries.times(dense)));
  }
}

TEST_P(SparseProducts, GiveTheSameBitsUnderEveryScheduler) {
  const Engine engine = make_engine(kKiB, 32 * kKiB);
  const SparseMatrix matrix =
      Entries::random({3000, 3000}, 20'000, Pattern::one_long_row, random_).in(engine).astype(DType::float32);
  const Array rough = apply(flow::Function::sin, Dense::random({3000}, random_).in(engine, DType::float32));
  const Array twice = matmul(matrix, matmul(matrix, rough) / 7);
  const std::vector<float> first = engine.compute<float>(twice);
  for (const flow::Scheduler scheduler : kSchedulers) EXPECT_EQ(engine.compute<float>(twice, {scheduler}), first);
}

TEST_P(SparseProducts, ReadABandedMatrixOnceHoweverLongTheVector) {
  const Engine engine = make_engine(kKiB, 32 * kKiB);
  const Entries entries = Entries::random({20'000, 20'000}, 60'000, Pattern::banded, random_);
  const flow::Report report =
      engine.plan({{matmul(entries.in(engine), Dense::random({20'000}, random_).in(engine)), "unused"}});
  EXPECT_LT(report.bytes_moved, 1.3 * report.least_bytes_moved);
}

TEST_P(SparseProducts, MoveLittleMoreThanTheLeastInRepeatedPasses) {
  constexpr std::uint64_t kBudget = 2 * kMiB;
  constexpr int kPasses = 4;
  const Entries entries = Entries::random({8000, 8000}, 4 * kBudget / 12, Pattern::even, random_);
  const auto count_bytes = [&](std::size_t devices, flow::Scheduler scheduler) {
    flow::EngineOptions options{.device_memory = {kBudget / devices}, .tile_size = 16 * kKiB, .scheduler = scheduler};
    while (options.devices.size() < devices) options.devices.push_back(open({.threads = 1}));
    const Engine engine(options);
    const SparseMatrix matrix = entries.in(engine);
    Array vector = Dense::random({8000}, random_).in(engine);
    for (int pass = 0; pass < kPasses; ++pass) vector = matmul(matrix, vector / vector.max());
    return engine.plan({{vector, "unused"}}).bytes_moved;
  };
  EXPECT_LT(count_bytes(1, flow::Scheduler::planned), 1.15 * (4 + (kPasses - 1) * 3) * kBudget);
  const std::uint64_t on_four = count_bytes(4, flow::Scheduler::planned);
  for (const flow::Scheduler other : kSchedulers) EXPECT_LE(on_four, count_bytes(4, other)) << to_string(other);
}

TEST_P(SparseProducts, TakeAWideOperandInStrips) {
  const Engine engine = make_engine(0, 8 * kMiB, 256 * kMiB);
  const Entries entries = Entries::random({65'536, 65'536}, 100'000, Pattern::even, random_);
  const Dense dense = Dense::random({65'536, 64}, random_);
  const Array product = matmul(entries.in(engine), dense.in(engine));
  const flow::Report report = engine.plan({{product, "unused"}});
  EXPECT_LT(report.bytes_moved, 4 * report.least_bytes_moved);
  EXPECT_TRUE(equals(engine, product, entries.times(dense)));
}

TEST_P(SparseProducts, ComeFromAFile) {
  const Engine engine = make_engine(0);
  std::ofstream(folder_ / "a.mtx")
      << "%%MatrixMarket matrix coordinate PATTERN symmetric\r\n% a path\r\n3 3 2\r\n2 1\r\n3 2\r\n";
  const SparseMatrix path = SparseMatrix::open(engine, folder_ / "a.mtx");
  EXPECT_EQ(path.nnz(), 4);
  EXPECT_EQ(engine.compute<double>(matmul(path, Dense{{3}, {1, 10, 100}}.in(engine))),
            (std::vector<double>{10, 101, 10}));
}

TEST_P(SparseProducts, RefuseIndicesThatAreOutOfRange) {
  const Engine engine = make_engine(0);
  const auto refusal = [&](const std::vector<std::int64_t>& offsets, const std::vector<std::int32_t>& columns,
                           const Shape& shape = {2, 3}) -> std::string {
    try {
      SparseMatrix::from_rows(engine, shape, as_array(offsets), as_array(columns), std::nullopt);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(refusal({0, 1, 2}, {2, 0}), "");
  for (const auto& [found, words] : {std::pair(refusal({0, 1, 2}, {2, 3}), "columns[1] is 3"),
                                     {refusal({0, 1, 2}, {-1, 0}), "columns[0] is -1"},
                                     {refusal({0, 2, 1}, {2, 0}), "offsets[2] is 1"},
                                     {refusal({1, 1, 2}, {2, 0}), "offsets[0] is 1"},
                                     {refusal({0, 1, 3}, {2, 0}), "offsets[2] is 3"},
                                     {refusal({0, 1}, {2, 0}), "needs 3 offsets"},
                                     {refusal({0, 0, 0}, {}, {2, 1ULL << 32}), "2^32"}}) {
    EXPECT_NE(found.find(words), std::string::npos) << found;
  }
  EXPECT_EQ(failure_of([&] { (void)Entries{{2, 2}, {0, 2}, {0, 0}}.in(engine); }), Errc::invalid_argument);
}

TEST_P(SparseProducts, StayWithinTheirTilesWhenTheIndicesChangeLater) {
  const Engine engine = make_engine(0);
  const std::vector<std::int32_t> offsets{0, 1, 2};
  std::vector<std::int32_t> columns{1, 0};
  const SparseMatrix matrix =
      SparseMatrix::from_rows(engine, {2, 2}, as_array(offsets), as_array(columns), std::nullopt);
  columns[0] = INT32_MAX;
  EXPECT_EQ(engine.compute<double>(matmul(matrix, Dense{{2}, {5, 7}}.in(engine))), (std::vector<double>{0, 5}));
  EXPECT_EQ(failure_of([&] { (void)matrix.transpose(); }), Errc::invalid_argument);
}

HEADRACE_TEST_ON_EVERY_DEVICE(SparseProducts);

}  // namespace
}  // namespace headrace::test
