// What is saved comes back, in any layout and any part.

#include <numeric>

#include "support/state_fixture.hpp"

namespace headrace::test {
namespace {

class Checkpoints : public StateTest {
 protected:
  template <class Action>
  static std::string refusal_of(const Action& action) {
    try {
      action();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::invalid_argument) << error.what();
      return error.what();
    }
    return "accepted";
  }
};

std::uint64_t volume(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, std::multiplies());
}

Bytes box_from(ByteView whole, std::size_t element, const Shape& whole_shape, const Shape& offset, const Shape& shape) {
  Bytes box;
  for (std::uint64_t index = 0; index < volume(shape); ++index) {
    std::uint64_t place = 0;
    for (std::uint64_t d = shape.size(), rest = index, pitch = element; d-- > 0;
         rest /= shape[d], pitch *= whole_shape[d]) {
      place += (offset[d] + rest % shape[d]) * pitch;
    }
    box.insert(box.end(), &whole[place], &whole[place] + element);
  }
  return box;
}

TEST_P(Checkpoints, EveryTypeAndSizeComesBackFromHostAndDevice) {
  std::mt19937_64 random(1);
  Model expected;
  State state{{}, R"({"step": 7})"};
  for (int type = 0; type <= static_cast<int>(DType::float8_e8m0fnu); ++type) {
    const auto dtype = static_cast<DType>(type);
    for (const Shape& shape : {Shape{}, {0, 3}, {1 + random_size(200'000, random)}, {3, 65536 / size_of(dtype)}}) {
      const std::string name = std::to_string(expected.size());
      const Bytes& bytes = expected[name] = mixed_bytes(volume(shape) * size_of(dtype), random);
      state.arrays.push_back({name, dtype, shape, random() % 2 == 0 ? on_host(bytes) : place(bytes, random() % 3)});
    }
  }
  const Checkpointer checkpointer(store(), device());
  const SnapshotInfo saved = checkpointer.save(state, stream(), {"now"}).snapshot;
  checkpointer.save_async(state, stream(), {"later"}).wait();
  EXPECT_EQ(saved.arrays, expected.size());
  EXPECT_TRUE(load("now") == expected);
  EXPECT_TRUE(load("later") == expected);
  EXPECT_EQ(store().snapshot("later").new_bytes, 0);
  EXPECT_EQ(Checkpoint(store(), "latest").values(), state.values);
  expect_sound();
}

TEST_P(Checkpoints, ManyBatchesAndManySmallArrays) {
  Model model = {{"large", repeated(weights(3 * kMiB + 2, 2), GetParam() == "cuda" ? 60 : 6)}};
  for (int i = 0; i < 3000; ++i) model[std::to_string(i)] = random_bytes(2 * (i % 50), i);
  State state;
  for (const auto& [name, bytes] : model)
    state.arrays.push_back({name, DType::bfloat16, {bytes.size() / 2}, on_host(bytes)});
  state.arrays.back().data = place(model["large"]);
  Checkpointer(store(), device()).save_async(state, stream(), {"one"}).wait();
  EXPECT_TRUE(load("one") == model);
}

TEST_P(Checkpoints, AnyBoxLoadsFromAnyShardingInAnyLayout) {
  std::mt19937_64 random(2);
  const Checkpointer checkpointer(store(), device());
  for (int round = 0; round < 30; ++round) {
    const DType type = std::array{DType::uint8, DType::bfloat16, DType::float32, DType::complex128}[random() % 4];
    const Shape whole = {1 + random_size(40, random), 1 + random_size(60, random), 1 + random_size(300, random)};
    const Bytes bytes = weights(volume(whole) * size_of(type), std::min(8U, size_of(type)), 0, round);
    std::vector<std::pair<Shape, Shape>> boxes = {{{0, 0, 0}, whole}};
    for (int cut = 0; cut < round % 6; ++cut) {
      auto& [offset, shape] = boxes[random() % boxes.size()];
      std::pair other{offset, shape};
      const std::size_t d = random() % 3;
      shape[d] = random() % (shape[d] + 1);
      other.first[d] += shape[d];
      other.second[d] -= shape[d];
      boxes.push_back(other);
    }
    State state;
    for (const auto& [offset, shape] : boxes) {
      state.arrays.push_back(
          {"a", type, shape, place(box_from(bytes, size_of(type), whole, offset, shape)), {}, offset, whole});
    }
    checkpointer.save(state, stream(), {"a", true});

    Shape offset(3);
    Shape shape(3);
    for (std::size_t d = 0; d < 3; ++d) {
      offset[d] = random() % 2 * (random() % whole[d]);
      shape[d] = whole[d] - offset[d] - random() % 2 * (random() % (whole[d] - offset[d]));
    }
    const Bytes expected = box_from(bytes, size_of(type), whole, offset, shape);
    // Column-major, with the middle dimension running backwards.
    const std::vector<std::int64_t> strides = {1, -static_cast<std::int64_t>(shape[0]),
                                               static_cast<std::int64_t>(shape[0] * shape[1])};
    Bytes host(expected.size());
    const Array packed{"a", type, shape, place(host), {}, offset};
    Array twisted{"a",     type,  shape, round % 2 == 0 ? place(host) : Span(host.data(), host.size(), Memory::host),
                  strides, offset};
    checkpointer.load(Checkpoint(store(), "a"), {packed, twisted}, stream());
    ASSERT_TRUE(download(packed.data) == expected) << "round " << round;

    twisted.offset.clear();
    checkpointer.save_async(State{{twisted}}, stream(), {"b", true}).wait();
    ASSERT_TRUE(load("b")["a"] == expected) << "round " << round;
  }
}

TEST_P(Checkpoints, ABoxReadsOnlyItsChunks) {
  const Checkpointer checkpointer(store(), device());
  const Bytes bytes = random_bytes(8 * kMiB, 1);
  const auto disk = std::make_shared<MemoryDisk>();
  Checkpointer(store_on(disk), device())
      .save({{{"a", DType::uint8, {32, 256 * kKiB}, on_host(bytes)}}}, stream(), {"one"});
  std::atomic<int> reads = 0;
  const Store counting = store_on(disk->handle([&](const MemoryDisk::Operation& operation) {
    reads += operation.name == "read" && operation.path.starts_with("packs") ? 1 : 0;
  }));
  const Checkpoint checkpoint(counting, "one");
  const Array column{"a", DType::uint8, {2, 1}, place(Bytes(2)), {}, {7, 100'000}};
  reads = 0;
  checkpointer.load(checkpoint, {column}, stream());
  EXPECT_EQ(download(column.data), (Bytes{bytes[7 * 256 * kKiB + 100'000], bytes[8 * 256 * kKiB + 100'000]}));
  EXPECT_GE(reads, 2);
  EXPECT_LE(reads, 6);
}

TEST_P(Checkpoints, RepetitiveArraysGetZstd) {
  const Bytes tiled = repeated(random_bytes(1001 * 2), 500);
  EXPECT_LT(save({{"tiled", tiled}}, "one").snapshot.stored_bytes, tiled.size() / 10);
  EXPECT_TRUE(load("one")["tiled"] == tiled);
}

TEST_P(Checkpoints, EveryMismatchIsListedBeforeAnythingIsWritten) {
  save({{"good", Bytes(8, std::byte{1})},
        {"typed", Bytes(8)},
        {"shaped", Bytes(8)},
        {"boxed", Bytes(8)},
        {"flat", Bytes(8)}},
       "one");
  const Span memory = place(Bytes(8));
  const std::string message = refusal_of([&] {
    Checkpointer(store(), device())
        .load(Checkpoint(store(), "one"),
              {{"good", DType::bfloat16, {4}, memory},
               {"absent", DType::bfloat16, {4}, memory},
               {"typed", DType::float16, {4}, memory},
               {"shaped", DType::bfloat16, {2, 2}, memory},
               {"boxed", DType::bfloat16, {4}, memory, {}, {1}},
               {"flat", DType::bfloat16, {4}, memory, {0}}},
              stream());
  });
  for (const char* name : {"'absent'", "'typed'", "'shaped'", "'boxed'", "'flat'"})
    EXPECT_NE(message.find(name), std::string::npos) << message;
  EXPECT_EQ(message.find("'good'"), std::string::npos);
  EXPECT_EQ(download(memory), Bytes(8));
}

TEST_P(Checkpoints, MalformedStateIsRefusedAndNothingIsPublished) {
  const ConstSpan zeros = place(Bytes(16));
  const ConstSpan ones = place(Bytes(16, std::byte{1}));
  const Checkpointer checkpointer(store(), device());
  const std::vector<std::pair<State, std::string>> cases = {
      {{{{"", DType::uint8, {16}, zeros}}}, "a name is"},
      {{{{"__metadata__", DType::uint8, {16}, zeros}}}, "a name is"},
      {{{{"\xff", DType::uint8, {16}, zeros}}}, "a name is"},
      {{{{"a", DType::uint8, {17}, zeros}}}, "takes 17 bytes"},
      {{{{"a", static_cast<DType>(99), {16}, zeros}}}, "not a DType"},
      {{{{"a", DType::uint8, {9}, zeros, {2}}}}, "reach past"},
      {{{{"a", DType::uint8, {3}, zeros, {INT64_MIN}}}}, "reach past"},
      {{{{"a", DType::uint8, {1ULL << 40, 1ULL << 40}, zeros}}}, "2^63"},
      {{{{"a", DType::uint8, {16}, zeros, {}, {1}, {16}}}}, "does not lie within"},
      {{{{"a", DType::uint8, {16}, zeros, {}, {0}, {32}}}}, "only 16 of its 32"},
      {{{{"a", DType::uint8, {16}, zeros, {}, {0}, {31}}, {"a", DType::uint8, {16}, zeros, {}, {15}, {31}}}},
       "overlap"},
      {{{{"a", DType::uint8, {16}, zeros}, {"a", DType::int8, {16}, zeros}}}, "given both"},
      {{{{"a", DType::uint8, {16}, zeros}, {"a", DType::uint8, {16}, ones}}}, "different values"},
      {{{}, "{oops"}, "JSON"},
  };
  for (const auto& each : cases) {
    const std::string message = refusal_of([&] { checkpointer.save(each.first, stream(), {"bad"}); });
    EXPECT_NE(message.find(each.second), std::string::npos) << message;
  }
  checkpointer.save({}, stream(), {"empty"});
  EXPECT_EQ(store().list().size(), 1);
  EXPECT_EQ(failure_of([&] { Checkpoint(store(), "bad"); }), Errc::not_found);
}

TEST_P(Checkpoints, AJointSaveAppearsOnlyWithEveryPart) {
  const Bytes bytes = weights(600'000, 2);
  const Checkpointer checkpointer(store(), device());
  const auto part = [&](const JointSave& joint, std::uint32_t index) {
    const ConstSpan third = place(ByteView(bytes).subspan(index * 200'000, 200'000));
    return checkpointer.save_part(joint.ticket(), index,
                                  {{"sharded", DType::bfloat16, {100'000}, third, {}, {index * 100'000}, {300'000}},
                                   {"replicated", DType::bfloat16, {5}, on_host(ByteView(bytes).first(10))}},
                                  stream());
  };
  JointSave partial(store(), 3, {"one"});
  const std::string ticket = partial.ticket();
  const std::vector<std::string> two = {part(partial, 0), part(partial, 1)};
  EXPECT_EQ(failure_of([&] { (void)part(partial, 1); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { partial.publish(two); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([&] { (void)checkpointer.save_part(ticket, 2, {}, stream()); }), Errc::lease_lost);
  EXPECT_EQ(failure_of([&] { (void)checkpointer.save_part(ticket.substr(1), 2, {}, stream()); }),
            Errc::invalid_argument);

  JointSave joint(store(), 3, {"one"});
  const std::vector<std::string> results = {part(joint, 2), part(joint, 0), part(joint, 1)};
  // The publisher's lease covers what the parts wrote and what they reused.
  store().gc();
  store().gc();
  EXPECT_TRUE(store().list().empty());
  EXPECT_EQ(joint.publish(results).snapshot.bytes, 600'010);
  EXPECT_TRUE(load("one")["sharded"] == bytes);
  store().gc();
  expect_sound();
}

HEADRACE_TEST_ON_EVERY_DEVICE(Checkpoints);

}  // namespace
}  // namespace headrace::test
