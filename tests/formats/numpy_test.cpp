#include <fmt/core.h>
#include <gtest/gtest.h>

#include "formats/dtype.hpp"
#include "formats/npy.hpp"
#include "formats/samples.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

const std::string kDict = npy_dict("'<i2'", "(2, 1)");

std::string header_of(DType type, const Shape& shape) {
  const Bytes header = formats::npy_header(type, shape);
  return {reinterpret_cast<const char*>(header.data()), header.size()};
}

formats::NpyLayout layout_of(std::string_view file) { return formats::parse_npy(source_of(file)).value(); }

TEST(Npy, ReadsEveryVersionAndSpelling) {
  for (const int version : {1, 2, 3}) {
    for (const std::string& dict : {kDict, npy_dict("u'<i2'", "(2L, 1L)"), npy_dict("'>u2'", "(2,)"),
                                    std::string(R"({"shape":(2,),"fortran_order":True,"descr":"=f2"})")}) {
      const std::string file = npy_file(dict, "abcd and more", version);
      EXPECT_EQ(found_in(file), Found{":2:abcd"}) << dict;
      EXPECT_EQ(reads_of(file), 1U);
    }
  }
}

TEST(Npy, GivesTheWidthOfAScalarsParts) {
  const std::vector<std::tuple<const char*, std::size_t, int>> cases = {
      {"'|b1'", 1, 1},   {"'<c8'", 8, 4},     {"'>c16'", 16, 8},    {"'<f16'", 16, 8},
      {"'<f12'", 12, 4}, {"'<M8[ns]'", 8, 8}, {"'<m8[25s]'", 8, 8}, {"'<m8'", 8, 8}};
  for (const auto& [descr, size, width] : cases) {
    const std::string data(size, 'x');
    EXPECT_EQ(found_in(npy_file(npy_dict(descr, "()"), data)), Found{fmt::format(":{}:{}", width, data)});
  }
}

TEST(Npy, OtherElementsHaveALayoutButNoRange) {
  for (const char* descr : {"'<U1'", "'|S4'", "'|O'", "'|V4'", R"([("a']", '<f2'), ('\'"', [('c', '<i2')])])"}) {
    const std::string file = npy_file(npy_dict(descr, "(1,)"), "abcd");
    EXPECT_EQ(found_in(file), Found()) << descr;
    EXPECT_EQ(layout_of(file).type, std::nullopt) << descr;
  }
}

TEST(Npy, ParsesTheLayout) {
  const std::string file = npy_file(replaced(npy_dict("'>i2'", "(2, 1)"), "False", "True"), "abcd");
  const formats::NpyLayout layout = layout_of(file);
  EXPECT_EQ(layout.descr, ">i2");
  EXPECT_EQ(layout.type, DType::int16);
  EXPECT_TRUE(layout.big_endian && layout.fortran_order);
  EXPECT_EQ(layout.shape, (Shape{2, 1}));
  EXPECT_EQ(file.substr(layout.data_offset, layout.data_size), "abcd");
}

TEST(Npy, AMalformedHeaderGivesNothing) {
  const std::vector<std::pair<std::string, std::string>> changes = {
      {"2, 1", "3, 1"},  {"2, 1", "-2, -1"},
      {"2, 1", "2 1"},   {"2, 1", "2, 9223372036854775809"},
      {"False", "0"},    {"'shape'", "'size'"},
      {"'<i2'", "'<i2"}, {"'descr': '<i2',", ""},
      {"'<i2'", "[[[["}, {"}", "} x"},
      {"}", ""},         {"\n", std::string(formats::kLargestNpyHeader, ' ')}};
  for (const auto& [from, to] : changes) {
    EXPECT_FALSE(formats::parse_npy(source_of(npy_file(replaced(kDict, from, to), "abcd", 2)))) << to.substr(0, 60);
  }
  EXPECT_EQ(found_in(npy_file(kDict, "abcd", 4)), Found());
}

TEST(Npy, WritesWhatNumPyWrites) {
  EXPECT_EQ(header_of(DType::float32, {3}),
            npy_file(fmt::format("{:117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }"), ""));
  EXPECT_EQ(layout_of(header_of(DType::bfloat16, {})).descr, "|V2");
  EXPECT_EQ(layout_of(header_of(DType::float8_e5m2, {})).descr, "|V1");
  EXPECT_EQ(failure_of([] { header_of(DType::uint8, Shape(formats::kMostDimensions + 1)); }), Errc::unsupported);
}

TEST(Npy, ReadsBackWhatItWrites) {
  for (const DType type : {DType::boolean, DType::int8, DType::uint64, DType::float16, DType::complex128}) {
    for (std::size_t rank = 0; rank <= formats::kMostDimensions; ++rank) {
      const formats::NpyLayout layout = layout_of(header_of(type, Shape(rank, 1)) + std::string(size_of(type), 'x'));
      EXPECT_EQ(layout.type, type);
      EXPECT_EQ(layout.shape, Shape(rank, 1));
      EXPECT_EQ(layout.data_offset % 64, 0U);
    }
  }
}

const std::vector<Member> kMembers = {{"a.npy", npy_file(kDict, "aaaa")},
                                      {"deflated.npy", "noise", 8},
                                      {"notes.txt", "text"},
                                      {"strings.npy", npy_file(npy_dict("'|S4'", "()"), "ssss")},
                                      {"x/b.npy", npy_file(npy_dict("'<f4'", "()"), "bbbb")}};

TEST(Npz, FindsTheStoredArraysInEveryStyleOfZip) {
  for (const bool zip64 : {false, true}) {
    for (const bool descriptors : {false, true}) {
      for (const std::string& comment : {std::string(), "PK\5\6" + std::string(UINT16_MAX - 4, ' ')}) {
        EXPECT_EQ(found_in(zip_file(kMembers, {zip64, descriptors, 1, comment})), (Found{"a:2:aaaa", "x/b:4:bbbb"}));
      }
    }
  }
}

TEST(Npz, AMalformedArchiveGivesNothing) {
  const std::string file = zip_file(kMembers, {.zip64 = true});
  const std::string count = little_endian(kMembers.size(), 8);
  const std::string size = little_endian(kMembers[0].data.size(), 8);
  const std::string longer = little_endian(kMembers[0].data.size() + 1, 8);
  for (const std::string& bad : {
           zip_file({kMembers[0], kMembers[0]}),
           zip_file({{"short.npy", npy_file(kDict, "aaa")}, kMembers[0]}),
           replaced(file, "x/b.npy", "x/c.npy"),
           replaced(file, count + count, count + little_endian(formats::kMostArrays, 8)),
           replaced(file, count + count, count + little_endian(UINT64_MAX, 8)),
           replaced(file, size + size, size + longer),
           replaced(file, size + size, longer + longer),
       }) {
    EXPECT_EQ(found_in(bad), Found());
  }
}

}  // namespace
}  // namespace headrace::test
