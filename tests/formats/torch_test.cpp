#include <gtest/gtest.h>

#include "formats/samples.hpp"
#include "formats/storages.hpp"

namespace headrace::test {
namespace {

using namespace pickled;

// With storages of one float each: "aaaa", "bbbb" and so on.
Found found_in_pickle(std::string_view object) { return found_in(torch_file(object, {"aaaa", "bbbb", "cccc"})); }

std::string times(std::size_t count, std::string_view part) {
  std::string all;
  while (count-- > 0) all += part;
  return all;
}

std::string put(std::uint32_t index) { return "r" + little_endian(index, 4); }
std::string get(std::uint32_t index) { return "j" + little_endian(index, 4); }

TEST(Torch, NamesAStorageByThePathToIt) {
  const std::string model = call("collections", "OrderedDict", "") + text("layers.0.weight") + tensor("0") + "s";
  const std::string state = dict(integer(3) + dict(text("exp_avg") + tensor("1")));
  EXPECT_EQ(
      found_in_pickle(dict(text("model") + model + text("state") + state + text("more") + list("N" + tensor("2")))),
      (Found{"model.layers.0.weight:4:aaaa", "state.3.exp_avg:4:bbbb", "more.1:4:cccc"}));
  EXPECT_EQ(found_in_pickle(tensor("1")), Found{":4:bbbb"});
}

TEST(Torch, LooksThroughParametersSubclassesAndObjects) {
  const std::string parameter = call("torch._utils", "_rebuild_parameter", tensor("0") + "\x88}");
  const std::string subclass =
      call("torch._tensor", "_rebuild_from_type_v2",
           global("torch._utils", "_rebuild_tensor_v2") + global("mine", "Scaled") +
               tuple(tensor_arguments(storage("FloatStorage", "1", 1))) + dict(text("scale") + tensor("2")));
  const std::string state = dict(text("_parameters") + dict(text("p") + parameter + text("s") + subclass));
  EXPECT_EQ(found_in_pickle(global("mine", "Model") + ")\x81" + state + "b"),
            (Found{"_parameters.p:4:aaaa", "_parameters.s:4:bbbb", "_parameters.s.scale:4:cccc"}));
}

TEST(Torch, KeysWithoutTextGoByPosition) {
  EXPECT_EQ(found_in_pickle(dict(tensor("0") + dict(text("step") + tensor("1")) + "N" + tensor("2"))),
            (Found{"0:4:aaaa", "0.step:4:bbbb", "1:4:cccc"}));
}

TEST(Torch, ASharedStorageAppearsOnce) {
  EXPECT_EQ(found_in_pickle(list(tensor("0") + put(0) + get(0) + tensor("0") + tensor("1"))),
            (Found{"0:4:aaaa", "3:4:bbbb"}));
}

TEST(Torch, ANameThatIsTakenGetsASuffix) {
  EXPECT_EQ(found_in_pickle(dict(text("1") + tensor("0") + text("1#2") + tensor("1") + integer(1) + tensor("2"))),
            (Found{"1:4:aaaa", "1#2:4:bbbb", "1#3:4:cccc"}));
}

TEST(Torch, TakesWidthsFromStorageTypesAndDTypes) {
  const std::string data(16, 'x');
  const auto width = [&](const std::string& object) { return ranges_of(torch_file(object, {data})).at(0).width; };
  const auto untyped = [](std::string_view dtype, std::int32_t size = 16) {
    return call("torch._utils", "_rebuild_tensor_v3",
                tensor_arguments(storage("UntypedStorage", "0", size)) + global("torch", dtype));
  };
  EXPECT_EQ(width(tensor("0", "BFloat16Storage", 8)), 2U);
  EXPECT_EQ(width(tensor("0", "ComplexFloatStorage", 2)), 4U);
  EXPECT_EQ(width(tensor("0", "ComplexDoubleStorage", 1)), 8U);
  EXPECT_EQ(width(tensor("0", "LaterStorage", 4)), 1U);
  EXPECT_EQ(width(untyped("uint32")), 4U);
  EXPECT_EQ(width(untyped("complex32")), 2U);
  EXPECT_EQ(width(untyped("float8_e4m3fn")), 1U);
  EXPECT_EQ(width(untyped("later")), 1U);
  EXPECT_EQ(found_in(torch_file(untyped("uint16", 3), {"abc"})), Found{":1:abc"});
}

TEST(Torch, FollowsTheOpcodesOfLaterProtocols) {
  const std::string frame = "\x95" + little_endian(0, 8);
  const std::string type = text("torch") + "\x94" + text("HalfStorage") + "\x93";
  const std::string half = replaced(tensor("0", "HalfStorage", 2), global("torch", "HalfStorage"), type);
  const std::string others = "\x8f(K\1\x90(\x91\x96" + little_endian(2, 8) + "..G12345678" + "C\1.\x82\1";
  EXPECT_EQ(found_in_pickle(frame +
                            dict("\x8c\1k" + list(others + half) + get(0) + tensor("1") + "\x8a\1\xfe" + tensor("2"))),
            (Found{"k.6:2:aaaa", "torch:4:bbbb", "-2:4:cccc"}));
}

TEST(Torch, NeitherPrefixNorStyleOfZipMatters) {
  for (const ZipStyle& style : {ZipStyle{}, {true, false, 1}, {false, true, 1}, {true, true, 64}}) {
    for (std::size_t length = 1; length <= 64; ++length) {
      EXPECT_EQ(
          found_in(torch_file(list(tensor("1") + tensor("0")), {"aaaa", "bbbb"}, style, std::string(length, 'p'))),
          (Found{"1:4:aaaa", "0:4:bbbb"}));
    }
  }
}

TEST(Torch, ReadsDoNotGrowWithStoragesOrLargeValues) {
  std::string items = "B" + little_endian(8 * kMiB, 4) + std::string(8 * kMiB, 'x');
  for (int i = 0; i < 500; ++i) items += tensor(std::to_string(i), "ByteStorage", 5000);
  const std::string file = torch_file(list(items), std::vector(500, std::string(5000, 'x')));
  EXPECT_EQ(ranges_of(file).size(), 500U);
  EXPECT_LE(reads_of(file), 5U);
}

TEST(Torch, APickleThatIsNotUnderstoodGivesNothing) {
  for (const std::string& bad :
       {tensor("3"), tensor("1", "FloatStorage", 2), tensor("1", "FloatStorage", -1), text("other") + "Q", get(7),
        "N" + put(UINT32_MAX), std::string("\xff"), std::string("R"), std::string("NNa"), std::string("}(Nu"),
        std::string("NN\x93"), "\x8e" + little_endian(UINT64_MAX, 8)}) {
    EXPECT_EQ(found_in_pickle(list(tensor("0") + list(bad))), Found()) << bad;
  }
}

TEST(Torch, CyclesAndSharingEndQuickly) {
  EXPECT_EQ(found_in_pickle("]" + put(0) + get(0) + "a" + tensor("0") + "a"), Found{"1:4:aaaa"});
  // Each pair holds the one before it twice.
  EXPECT_EQ(found_in_pickle(tensor("0") + times(200, "2\x86")), Found{times(199, "0.") + "0:4:aaaa"});
}

TEST(Torch, KeepsToItsLimits) {
  EXPECT_EQ(found_in_pickle(tensor("0") + times(formats::kDeepestObject - 10, "\x85")).size(), 1U);
  EXPECT_EQ(found_in_pickle(tensor("0") + times(1'000'000, "\x85")), Found());
  EXPECT_EQ(found_in_pickle(tensor("0") + std::string(formats::kMostOpcodes / 2, '(') +
                            std::string(formats::kMostOpcodes / 2, '1')),
            Found());

  // Each name is a third of the limit.
  const std::size_t depth = formats::kMostNameBytes / 3 / formats::kLongestPickleString;
  const std::string key = text(std::string(formats::kLongestPickleString, 'k')) + put(0) + "0";
  EXPECT_EQ(found_in_pickle(key + times(depth, "}" + get(0)) + list(tensor("0") + tensor("1") + tensor("2")) +
                            std::string(depth, 's'))
                .size(),
            0U);
}

}  // namespace
}  // namespace headrace::test
