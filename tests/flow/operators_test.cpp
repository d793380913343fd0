#include <algorithm>
#include <numeric>

#include "flow/dense.hpp"
#include "flow/functors.hpp"

namespace headrace::test {
namespace {

using flow::Array;
using flow::Edge;
using flow::Engine;

constexpr std::array kSignedTypes{DType::int8,    DType::int16,    DType::int32,   DType::int64,
                                  DType::float16, DType::bfloat16, DType::float32, DType::float64};

double larger(double a, double b) { return std::max(a, b); }
double smaller(double a, double b) { return std::min(a, b); }

class Operators : public FlowTest {
 protected:
  // With tiles of a few elements, of many blocks, and whole.
  void for_each_tiling(int rounds, const std::function<void(const Engine&, std::size_t most_elements)>& body) {
    for (const auto& [tile_size, most] :
         {std::pair<std::uint64_t, std::size_t>{200, 600}, {40 * kKiB, 30'000}, {8 * kMiB, 100'000}}) {
      const Engine engine = make_engine(tile_size);
      for (int round = 0; round < rounds; ++round) {
        SCOPED_TRACE(testing::Message() << "tiles of " << tile_size << " bytes, round " << round);
        body(engine, most);
      }
    }
  }

  DType random_type() { return kSignedTypes[random_() % kSignedTypes.size()]; }
  // Holds any sum here exactly.
  DType wide_enough() { return std::array{DType::int32, DType::int64, DType::float32, DType::float64}[random_() % 4]; }
  [[nodiscard]] static Functors functors() { return GetParam() == "cuda" ? functors_for_gpu() : make_functors(); }
};

TEST_P(Operators, BroadcastAndFuse) {
  for_each_tiling(12, [&](const Engine& engine, std::size_t most) {
    const Shape shape = random_shape(most);
    Shape thin(shape.begin() + random_() % shape.size(), shape.end());
    for (std::uint64_t& length : thin) length = random_() % 2 == 0 ? 1 : length;
    const Dense a = Dense::random(shape, random_);
    const Dense b = Dense::random(thin, random_);
    const Array x = a.in(engine, random_type()).keep();
    const Array y = b.in(engine, random_type()).keep();
    const Array shared = x * y - 1;
    EXPECT_TRUE(equals(engine, where(shared > y, 3 - shared, shared + x), Dense::of(shape, [&](const Dense::Index& at) {
                         const double product = a.at(at) * b.at(at) - 1;
                         return product > b.at(at) ? 3 - product : product + a.at(at);
                       })));
  });
}

TEST_P(Operators, AChainIsOneTaskForEachTile) {
  const Engine engine = make_engine(800);
  const Dense a = Dense::random({1000}, random_);
  const Array x = a.in(engine);
  const Array chain = functors().triple(functors().triple(x * 2 + 1) - x).astype(DType::int64) + 5;
  EXPECT_EQ(engine.plan({{chain, "unused"}}).tasks, engine.plan({{x + 1, "unused"}}).tasks);
  EXPECT_TRUE(equals(engine, chain, Dense::of(a.shape, [&](const Dense::Index& at) { return 15 * a.at(at) + 14; })));
}

TEST_P(Operators, AVeryLongChainTakesNoStack) {
  const Engine engine = make_engine(0);
  Array x = Dense{{3}, {1, 2, 3}}.in(engine);
  for (int step = 0; step < (GetParam() == "strict" ? 5'000 : 100'000); ++step) x = 1 - x;
  EXPECT_TRUE(equals(engine, x, {{3}, {1, 2, 3}}));
}

TEST_P(Operators, Reduce) {
  for_each_tiling(12, [&](const Engine& engine, std::size_t most) {
    const Dense a = Dense::random(random_shape(most), random_);
    const Dense ramp = a.cumsum(a.shape.size() - 1);
    Dense sum = a;
    Dense max = ramp;
    Dense min = ramp;
    std::vector<int> axes;
    for (int axis = 0; axis < static_cast<int>(a.shape.size()); ++axis) {
      if (random_() % 3 == 0) continue;
      axes.push_back(axis);
      sum = sum.reduce(axis, std::plus());
      max = max.reduce(axis, larger);
      min = min.reduce(axis, smaller);
    }
    EXPECT_TRUE(equals(
        engine, a.in(engine, random_() % 2 == 0 ? DType::int8 : wide_enough()).sum(axes, {.keepdims = true}), sum));
    EXPECT_TRUE(equals(engine, ramp.in(engine, wide_enough()).max(axes, {.keepdims = true}), max));
    EXPECT_TRUE(equals(engine, ramp.in(engine, wide_enough()).min(axes, {.keepdims = true}), min));
  });
}

TEST_P(Operators, SumsAccumulateIn64Bits) {
  const Engine engine = make_engine(4 * kKiB);
  Dense a{{5001}, std::vector<double>(5001, 1)};
  a.values.front() = 0x1p24;
  EXPECT_TRUE(equals(engine, a.in(engine, DType::float32).sum(), {{}, {0x1p24 + 5000}}));
  EXPECT_EQ(engine.compute<float>(a.in(engine, DType::float32).cumsum(0)).back(), 0x1p24 + 5000);
}

TEST_P(Operators, PrefixSum) {
  for_each_tiling(14, [&](const Engine& engine, std::size_t most) {
    const Dense a = Dense::random(random_shape(most), random_);
    const int axis = random_() % a.shape.size();
    EXPECT_TRUE(
        equals(engine, a.in(engine, random_() % 2 == 0 ? DType::int8 : wide_enough()).cumsum(axis), a.cumsum(axis)));
  });
}

TEST_P(Operators, SumsOfLinesLongerThanAGroupOfBlocks) {
  const Engine engine = make_engine(20 * kMiB, 128 * kMiB, 64 * kMiB);
  for (const Shape& shape : {Shape{5'000'001}, Shape{1'060'000, 2}}) {
    const Dense a = Dense::random(shape, random_);
    EXPECT_TRUE(equals(engine, a.in(engine, DType::float32).cumsum(0), a.cumsum(0)));
    EXPECT_TRUE(equals(engine, a.in(engine, DType::int16).sum(0, {.keepdims = true}), a.reduce(0, std::plus())));
  }
}

TEST_P(Operators, Transpose) {
  for_each_tiling(12, [&](const Engine& engine, std::size_t most) {
    const Dense a = Dense::random(random_shape(most), random_);
    std::vector<int> axes(a.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random_);
    EXPECT_TRUE(equals(engine, a.in(engine, random_type()).transpose(axes), a.transpose(axes)));
  });
}

TEST_P(Operators, Slice) {
  for_each_tiling(12, [&](const Engine& engine, std::size_t most) {
    const Dense a = Dense::random(random_shape(most), random_);
    Array sliced = a.in(engine, random_type());
    Shape first;
    for (const std::uint64_t length : a.shape) {
      first.push_back(random_() % 2 == 0 ? 0 : random_() % length);
      sliced = sliced.slice(first.size() - 1, first.back(),
                            random_() % 2 == 0 ? length : first.back() + 1 + random_() % (length - first.back()));
    }
    const Dense expected = Dense::of(sliced.shape(), [&](Dense::Index at) {
      for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] += first[axis];
      return a.at(at);
    });
    EXPECT_TRUE(equals(engine, sliced, expected));
  });
}

TEST_P(Operators, Multiply) {
  for_each_tiling(16, [&](const Engine& engine, std::size_t most) {
    const auto length = [&] { return random_() % 5 == 0 ? 1 : 1 + random_() % (most < 1000 ? 16 : 130); };
    const std::uint64_t depth = length();
    const std::uint64_t batches = 1 + random_() % 3;
    const Dense a = Dense::random({random_() % 2 == 0 ? 1 : batches, length(), depth}, random_);
    const Dense b = Dense::random({random_() % 2 == 0 ? 1 : batches, depth, length()}, random_);
    const DType type = random_() % 4 == 0 ? DType::float16 : wide_enough();
    const auto operand = [&](const Dense& dense) {
      return random_() % 2 == 0 ? dense.in(engine, type)
                                : dense.transpose({0, 2, 1}).in(engine, type).transpose({0, 2, 1});
    };
    EXPECT_TRUE(equals(engine, matmul(operand(a), operand(b)), a.matmul(b)));
  });
}

TEST_P(Operators, Convolve) {
  for_each_tiling(15, [&](const Engine& engine, std::size_t most) {
    const Dense a = Dense::random(random_shape(most / 4), random_);
    Shape box(a.shape.size());
    for (std::uint64_t& length : box) length = 1 + random_() % (a.shape.size() == 1 ? 140 : 6);
    const Dense weights = Dense::random(box, random_);
    const flow::Border border{static_cast<Edge>(random_() % 5), 3};
    EXPECT_TRUE(
        equals(engine, a.in(engine, wide_enough()).convolve(weights.values, box, border), a.convolve(weights, border)));
  });
}

TEST_P(Operators, ConvolveWithSmallSquares) {
  for_each_tiling(4, [&](const Engine& engine, std::size_t most) {
    const Dense a = Dense::random({1 + random_() % 70, 1 + random_() % (most / 70)}, random_);
    for (const std::uint64_t side : {3, 5}) {
      const Dense weights = Dense::of({side, side}, [&](const Dense::Index& at) { return 1 + at[0] * 5 + at[1]; });
      const Dense expected = a.convolve(weights, {});
      for (const DType type : {DType::float32, DType::float64}) {
        EXPECT_TRUE(equals(engine, a.in(engine, type).convolve(weights.values, weights.shape), expected));
      }
    }
  });
}

TEST_P(Operators, RunFunctors) {
  for_each_tiling(5, [&](const Engine& engine, std::size_t most) {
    const Dense a = Dense::random({1 + random_() % 5, 1 + random_() % 30, 1 + random_() % (most / 100)}, random_);
    const Dense b = Dense::random({a.shape[2]}, random_);
    EXPECT_TRUE(equals(engine, functors().exceeds(a.in(engine, DType::float32), b.in(engine, DType::int16)),
                       Dense::of(a.shape, [&](const Dense::Index& at) { return a.at(at) > b.at(at) ? 1 : 0; })));
    Dense weights{{3, 3, 5}, std::vector<double>(45)};
    weights.values[(2 * 3 + 1) * 5 + 0] = 1;
    weights.values[(1 * 3 + 0) * 5 + 3] = 10;
    const flow::Border border{static_cast<Edge>(random_() % 5), -2};
    EXPECT_TRUE(equals(engine, functors().lopsided(a.in(engine, DType::int8), border), a.convolve(weights, border)));
  });
}

TEST_P(Operators, RefuseFunctorsThatDoNotSuit) {
  const Engine engine = make_engine(0);
  const Array floats = Dense::random({4, 4}, random_).in(engine, DType::float32);
  EXPECT_EQ(failure_of([&] { functors().triple(floats); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { functors().lopsided(floats.astype(DType::int8), {}); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { make_functors().triple(floats.astype(DType::float64)); }),
            GetParam() == "cuda" ? std::optional(Errc::unsupported) : std::nullopt);
}

TEST_P(Operators, CallBackWithWholeRows) {
  const Engine engine = make_engine(256);
  const Dense a = Dense::random({50, 70}, random_);
  std::vector<std::uint64_t> rows;
  const auto first_column = [&](const flow::TileCall& call) {
    const flow::Tile& input = call.inputs.at(0);
    EXPECT_EQ(input.shape, (Shape{1, 70}));
    EXPECT_EQ(call.device, device().name());
    rows.push_back(input.offset[0]);
    if (call.cuda_stream == nullptr) return void(std::memcpy(call.output.data, input.data, 8));
    Stream::from_cuda(device(), call.cuda_stream)
        .copy({call.output.data, 8, Memory::device}, {input.data, 8, Memory::device});
  };
  EXPECT_TRUE(equals(engine, flow::map_tiles({a.in(engine)}, first_column, {.shape = Shape{50, 1}, .whole_axes = {-1}}),
                     Dense::of({50, 1}, [&](const Dense::Index& at) { return a.at(at); })));
  std::sort(rows.begin(), rows.end());
  EXPECT_EQ(std::unique(rows.begin(), rows.end()) - rows.begin(), 50);
}

TEST_P(Operators, CallBackWithRowsAndThenColumns) {
  const Engine engine = make_engine(2 * kKiB, 48 * kKiB);
  const auto copy_along = [&](const Array& array, int axis) {
    const auto copy = [=, this](const flow::TileCall& call) {
      EXPECT_EQ(call.output.shape[axis], array.shape()[axis]);
      const std::uint64_t size = 8 * call.output.shape[0] * call.output.shape[1];
      if (call.cuda_stream == nullptr) return void(std::memcpy(call.output.data, call.inputs[0].data, size));
      Stream::from_cuda(device(), call.cuda_stream)
          .copy({call.output.data, size, Memory::device}, {call.inputs[0].data, size, Memory::device});
    };
    return flow::map_tiles({array}, copy, {.whole_axes = {axis}});
  };
  const Dense a = Dense::random({90, 101}, random_);
  const Array x = a.in(engine);
  EXPECT_TRUE(equals(engine, copy_along(copy_along(x, 1), 0) * 2 - x, a));
}

TEST_P(Operators, ReadAndFillPinnedAndDeviceMemoryDirectly) {
  const Dense wide = Dense::random({5, 40, 50}, random_);
  const Dense part = Dense::of({5, 33, 47}, [&](const Dense::Index& at) { return wide.at(at); });
  const Buffer on_device = upload(std::as_bytes(std::span(wide.values)));
  const Buffer result(device(), part.values.size() * 8);
  const device::Pinned<double> pinned(device(), wide.values.size());
  std::copy(wide.values.begin(), wide.values.end(), pinned.data());
  for (const std::uint64_t tile_size : {300, 3000, 30'000, 300'000}) {
    for (const ConstSpan memory : {on_device.span(), pinned.span()}) {
      const bool direct = memory.memory() == Memory::device || GetParam() != "strict";
      const Engine engine = make_engine(tile_size, kMiB, direct ? 0 : kMiB);
      const Array view =
          engine.view({.type = DType::float64, .shape = part.shape, .data = memory, .strides = {2000, 50, 1}});
      EXPECT_EQ(engine.run({{view.transpose(), result.span()}}).read_bytes == 0, direct);
      EXPECT_EQ(std::memcmp(download(result.span()).data(), part.transpose({2, 1, 0}).values.data(), result.size()), 0);
    }
  }
}

TEST_P(Operators, MismatchesFailWhereTheyAreWritten) {
  const Engine engine = make_engine(0);
  const Array a = Dense::random({3, 4}, random_).in(engine);
  const Array elsewhere = Dense::random({3, 4}, random_).in(make_engine(0));
  const std::array<double, 3> three{};
  for (const std::function<Array()>& wrong : std::vector<std::function<Array()>>{
           [&] { return a + a.transpose(); }, [&] { return matmul(a, a); }, [&] { return a + elsewhere; },
           [&] { return a.sum(2); },
           [&] {
             return a.sum({1, -1});
           },
           [&] { return a.transpose(0); }, [&] { return a.cumsum(-3); }, [&] { return a.slice(0, 2, 4); },
           [&] { return a.select(1, UINT64_MAX); }, [&] { return a.convolve(three, {3}); },
           [&] {
             return a.convolve(three, {2, 2});
           },
           [&] { return a.astype(DType::uint8) + 256; }, [&] { return apply(flow::Function::exp, a, a); },
           [&] {
             return flow::map_tiles({a, a.transpose()}, [](const flow::TileCall&) {});
           },
           [&] {
             return engine.view({.type = DType::float64, .shape = {4}, .data = {three.data(), 24, Memory::host}});
           }}) {
    EXPECT_EQ(failure_of(wrong), Errc::invalid_argument);
  }
  EXPECT_EQ(failure_of([&] { (void)engine.compute<std::int64_t>(a); }), Errc::invalid_argument);
  EXPECT_EQ(engine.compute<bool>(a < 5), std::vector<bool>(12, true));
}

HEADRACE_TEST_ON_EVERY_DEVICE(Operators);

}  // namespace
}  // namespace headrace::test
