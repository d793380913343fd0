#include "formats/safetensors.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "formats/dtype.hpp"
#include "formats/samples.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

using formats::NamedShape;

const std::string kTwo = R"({"b":{"dtype":"BF16","shape":[2,1],"data_offsets":[8,12]},)"
                         R"("a":{"data_offsets":[0,8],"shape":[],"dtype":"C64"}})";

Found found_with(std::string_view json) { return found_in(safetensors_file(json, "aaaaaaaabbbb")); }

std::string header_of(const std::vector<NamedShape>& tensors) {
  const Bytes header = formats::safetensors_header(tensors);
  return {reinterpret_cast<const char*>(header.data()), header.size()};
}

TEST(Safetensors, FindsTensorsInOrderOfOffset) { EXPECT_EQ(found_with(kTwo), (Found{"a:4:aaaaaaaa", "b:2:bbbb"})); }

TEST(Safetensors, PassesOverSpaceMetadataUnknownFieldsAndEmptyTensors) {
  for (const std::string& json :
       {" \r\n" + kTwo + "   ", replaced(kTwo, "{", R"({"__metadata__":{"dtype":"x","shape":"y"},)"),
        replaced(kTwo, "{", R"({"__metadata__":null,)"),
        replaced(kTwo, R"("shape")", R"("more":[{"shape":[-1,0.5,true]}],"shape")"),
        replaced(kTwo, "{", R"({"none":{"dtype":"F32","shape":[0,3],"data_offsets":[8,8]},)")}) {
    EXPECT_EQ(found_with(json), found_with(kTwo)) << json;
  }
}

TEST(Safetensors, UnknownAndSubByteTypesAreBytes) {
  for (const char* code : {"F4", "F6_E2M3", "LATER"}) {
    EXPECT_EQ(found_with(replaced(kTwo, "BF16", code)), (Found{"a:4:aaaaaaaa", "b:1:bbbb"})) << code;
  }
}

TEST(Safetensors, AMalformedHeaderGivesNothing) {
  const std::vector<std::pair<std::string, std::string>> changes = {
      {"[8,12]", "[10,14]"},
      {"[8,12]", "[6,10]"},
      {"[8,12]", "[12,8]"},
      {"[8,12]", "[8,10,12]"},
      {"[8,12]", "[8.0,12]"},
      {"[8,12]", "[18446744073709551608,18446744073709551612]"},
      {"[2,1]", "[3]"},
      {"[2,1]", "[-2,-1]"},
      {"[2,1]", "[[2]]"},
      {"[2,1]", "2"},
      {"[2,1]", "[2,9223372036854775809]"},
      {"[2,1]", R"([2],"shape":[1])"},
      {R"("BF16")", "2"},
      {R"("dtype":"BF16",)", ""},
      {R"("b")", R"("a")"},
      {R"("b")", "\"\xff\""},
      {"{", R"({"c":1,)"},
      {"{", R"({"c":[],)"},
      {"{", R"({"__metadata__":)" + std::string(100'000, '[') + std::string(100'000, ']') + ","},
      {"}}", "}"},
      {"}}", "}}x"}};
  for (const auto& [from, to] : changes) EXPECT_EQ(found_with(replaced(kTwo, from, to)), Found()) << to.substr(0, 60);
}

TEST(Safetensors, AFalseLengthIsNotReadToItsEnd) {
  EXPECT_LE(reads_of(safetensors_file("{" + std::string(8 * formats::kLargeRead, 'x'), "")), 2U);
}

TEST(Safetensors, WritesAPaddedHeader) {
  EXPECT_EQ(header_of({{"w\"", DType::bfloat16, {2, 3}}}),
            safetensors_file(R"({"__metadata__":{"format":"pt"},)"
                             R"("w\"":{"dtype":"BF16","shape":[2,3],"data_offsets":[0,12]}}     )",
                             ""));
}

TEST(Safetensors, ReadsBackALongHeaderOfEveryType) {
  std::vector<NamedShape> tensors;
  Found expected;
  std::string data;
  for (std::size_t i = 0; i < 20'000; ++i) {
    const auto type = static_cast<DType>(i % (static_cast<std::size_t>(formats::kLastDType) + 1));
    if (!formats::safetensors_has(type)) continue;
    const std::string bytes(3 * size_of(type), static_cast<char>(i));
    tensors.push_back({fmt::format("é\n{}", i), type, {3}});
    expected.push_back(fmt::format("{}:{}:{}", tensors.back().name, formats::number_width(type), bytes));
    data += bytes;
  }
  const std::string header = header_of(tensors);
  ASSERT_GT(header.size(), formats::kLargeRead);
  EXPECT_EQ(header.size() % 8, 0U);
  EXPECT_TRUE(found_in(header + data) == expected);
}

TEST(Safetensors, RefusesToWriteWhatThePackageWouldNotOpen) {
  EXPECT_EQ(failure_of([] { header_of({{"a", DType::complex128, {1}}}); }), Errc::unsupported);
  EXPECT_EQ(failure_of([] { header_of({{"__metadata__", DType::uint8, {1}}}); }), Errc::unsupported);
  EXPECT_EQ(failure_of([] { header_of({{"a"}, {"a"}}); }), Errc::invalid_argument);
  EXPECT_EQ(failure_of([] { header_of({{"a", DType::float64, {INT64_MAX}}}); }), Errc::invalid_argument);
  // JSON spells each of these in two bytes.
  const std::string name(formats::kLargestSafetensorsHeader / 2, '\n');
  EXPECT_EQ(failure_of([&] { header_of({{name}}); }), Errc::unsupported);
}

}  // namespace
}  // namespace headrace::test
