#include "formats/matrix_market.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <random>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/sizes.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

using namespace std::string_literals;
using formats::MatrixEntries;

const std::string kBanner = "%%MatrixMarket matrix ";
const std::string kReal = kBanner + "coordinate real general\n";
const std::string kInteger = kBanner + "coordinate integer general\n";

PosixFile file_of(std::string_view text) {
  PosixFile file = PosixFile::adopt(::memfd_create("matrix", MFD_CLOEXEC), "m.mtx");
  file.write_at(0, bytes_of(text));
  return file;
}

// The shape, then "row,column=value" for each entry in order.
std::string describe(const MatrixEntries& matrix) {
  std::string text = fmt::format("{}x{}{}", matrix.height, matrix.width, matrix.type == DType::int64 ? " int" : "");
  for (std::size_t i = 0; i < matrix.rows.size(); ++i) {
    text += fmt::format(" {},{}", matrix.rows[i], matrix.columns.at(i));
    if (matrix.values.empty()) continue;
    const std::byte* value = &matrix.values.at(8 * i);
    text += matrix.type == DType::int64 ? fmt::format("={}", load<std::int64_t>(value))
                                        : fmt::format("={}", load<double>(value));
  }
  return text;
}

std::string outcome(const PosixFile& file, unsigned threads = 2) {
  ThreadPool workers(threads);
  try {
    return describe(formats::read_matrix_market(file, workers));
  } catch (const Error& error) {
    return fmt::format("{}: {}", to_string(error.code()), error.what());
  }
}

std::string outcome(std::string_view text, unsigned threads = 2) { return outcome(file_of(text), threads); }

void expect_refused(std::string_view text, std::size_t line, std::string_view part, Errc code = Errc::invalid_argument,
                    unsigned threads = 2) {
  const std::string got = outcome(text, threads).substr(0, 400);
  EXPECT_TRUE(got.starts_with(fmt::format("{}: read m.mtx: line {}: ", to_string(code), line))) << line << ", " << got;
  EXPECT_NE(got.find(part), std::string::npos) << part << " is not in " << got;
}

TEST(MatrixMarket, ReadsEveryKind) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"coordinate real general\n2 3 3\n2 3 1.5\n1 1 0\n2 3 -2\n", "2x3 1,2=1.5 0,0=0 1,2=-2"},
      {"coordinate double symmetric\n3 3 3\n2 1 4\n2 2 5\n1 3 6\n", "3x3 1,0=4 0,1=4 1,1=5 0,2=6 2,0=6"},
      {"coordinate real hermitian\n2 2 1\n2 1 4\n", "2x2 1,0=4 0,1=4"},
      {"coordinate real skew-symmetric\n2 2 2\n2 1 4\n1 1 -0\n", "2x2 1,0=4 0,1=-4 0,0=-0"},
      {"coordinate integer skew-symmetric\n2 2 1\n1 2 -4\n", "2x2 int 0,1=-4 1,0=4"},
      {"coordinate unsigned-integer general\n1 1 1\n1 1 9223372036854775807\n", "1x1 int 0,0=9223372036854775807"},
      {"coordinate pattern symmetric\n2 2 2\n2 1\n2 2\n", "2x2 1,0 0,1 1,1"},
      {"coordinate pattern general\n2 2 2\n2 1 0.5\n2 2 7 1D9\n", "2x2 1,0 1,1"},
      {"coordinate pattern skew-symmetric\n2 2 1\n2 1\n", "2x2 1,0=1 0,1=-1"},
      {"coordinate pattern general\n4294967295 1 1\n4294967295 1\n", "4294967295x1 4294967294,0"},
      {"coordinate real general\n0 5 0", "0x5"},
      {"array real general\n2 3\n1\n0\n-0.0\n4\nnan\n6\n", "2x3 0,0=1 1,1=4 0,2=nan 1,2=6"},
      {"array integer symmetric\n2 2\n1\n2\n3\n", "2x2 int 0,0=1 1,0=2 0,1=2 1,1=3"},
      {"array real skew-symmetric\n3 3\n1\n0\n3\n", "3x3 1,0=1 0,1=-1 2,1=3 1,2=-3"},
      {"array real skew-symmetric\n1 1\n", "1x1"},
      {"array real general\n0 3\n", "0x3"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(outcome(kBanner + text), expected) << text;
}

TEST(MatrixMarket, ReadsEverySpelling) {
  for (const char* text : {"\xef\xbb\xbf%%MatrixMarket matrix coordinate real general\r\n2 2 1\r\n2 1 3\r\n",
                           "%matrixmarket MATRIX Coordinate REAL General\r2 2 1\r2 1 3",
                           "\n% first\n %%MatrixMarket\tmatrix  coordinate real general \n%\xe9\xff\n\n"
                           " +2\t2 1 % size\n \n\t+2  01\t+3.% entry\n\n% last"}) {
    EXPECT_EQ(outcome(text), "2x2 1,0=3") << text;
  }
}

TEST(MatrixMarket, ReadsValuesOfEveryFormAndSize) {
  const std::vector<std::pair<std::string, std::string>> reals = {
      {"1.5D+02", "150"},    {"-.25d-1", "-0.025"}, {"0.1-100", "1e-101"}, {"+Infinity", "inf"},
      {"-INF", "-inf"},      {"NaN", "nan"},        {"1e999", "inf"},      {"-1D99999999999999999999", "-inf"},
      {"-1e-999", "-0"},     {"3e-324", "5e-324"},  {"2e-324", "0"},       {std::string(400, '9') + "e-9", "inf"},
      {"0D99999999999", "0"}};
  for (const auto& [word, value] : reals) {
    EXPECT_EQ(outcome(fmt::format("{}1 1 1\n1 1 {}", kReal, word)), "1x1 0,0=" + value) << word;
  }
  const std::vector<std::pair<std::string, std::string>> integers = {
      {"3.0", "3"},   {"+1.5e+01", "15"}, {"9007199254740993.0", "9007199254740993"},
      {"-0.00", "0"}, {"1200e-2", "12"},  {"-9223372036854775808.", "-9223372036854775808"}};
  for (const auto& [word, value] : integers) {
    EXPECT_EQ(outcome(fmt::format("{}1 1 1\n1 1 {}", kInteger, word)), "1x1 int 0,0=" + value) << word;
  }
}

TEST(MatrixMarket, RefusesBadHeaders) {
  expect_refused("", 1, "empty");
  expect_refused("\n1 1 1\n", 2, "\"1 1 1\"");
  expect_refused("%%MatrixMarkt matrix\n1 1 1\n", 1, "MatrixMarkt");
  expect_refused("%%MatrixMarket vector array real general\n", 1, "\"vector\"");
  expect_refused(kBanner + "sparse real general\n", 1, "\"sparse\"");
  expect_refused(kBanner + "array real\n", 1, "symmetry");
  expect_refused(kBanner + "array real general more\n", 1, "\"more\"");
  expect_refused(kBanner + "array pattern general\n", 1, "pattern");
  expect_refused(kBanner + "array Complex hermitian\n", 1, "Complex", Errc::unsupported);
  for (const char* magic : {"\x1f\x8b\x08", "BZh9", "PK\3\4", "\x28\xb5\x2f\xfd", "\3757zXZ"}) {
    expect_refused(magic + "\0\0"s, 1, "decompress");
  }
  expect_refused("\xff\xfe%\0"s, 1, "UTF-16");
  expect_refused(kReal + "%\n", 2, "size line", Errc::truncated);
  for (const char* size : {"2 2", "2 2 1 1", "-2 2 1", "2 2.0 1", "2,2,1", "2 2 99999999999999999999"}) {
    expect_refused(kReal + size, 2, size);
  }
  for (const char* size : {"4294967296 1 0", "1 99999999999999999999 0"}) {
    expect_refused(kReal + size, 2, size, Errc::unsupported);
  }
  expect_refused(kBanner + "array real symmetric\n2 3\n", 2, "square");
}

TEST(MatrixMarket, RefusesBadEntries) {
  for (const char* index : {"0", "-1", "1.5", "4", "x", "18446744073709551617"}) {
    expect_refused(fmt::format("{}3 9 1\n{} 1 1", kReal, index), 3, fmt::format("row \"{}\"", index));
    expect_refused(fmt::format("{}9 3 1\n1 {} 1", kReal, index), 3, fmt::format("column \"{}\"", index));
  }
  for (const char* value : {"x", "1,5", "0x10", "1e", "1D+", "+-1", "++1", "+", ".", "1.2.3", "1-100", "1.0-10"}) {
    expect_refused(kReal + "1 1 1\n1 1 " + value, 3, fmt::format("\"{}\"", value));
  }
  for (const char* value : {"3.5", "1e-1", "nan", "9223372036854775808", "1e19", "1e999"}) {
    expect_refused(kInteger + "1 1 1\n1 1 " + value, 3, value);
  }
  expect_refused(kReal + "1 1 1\n1\n", 3, "no column");
  expect_refused(kReal + "1 1 1\n1 1 % 2\n", 3, "no value");
  expect_refused(kReal + "1 1 1\n1 1 1 2\n", 3, "\"2\"");
  expect_refused(kReal + "1 1 1\n1 1 1\n%\0\n"s, 4, "NUL");
  expect_refused(kReal + "1 1 1\n1 1 1\n\n1 1 2\nx\n", 5, "\"1 1 2\"");
  expect_refused(kBanner + "array real general\n2 1\n1 2\n", 3, "\"2\"");
  expect_refused(kBanner + "coordinate pattern general\n1 1 1\n1 1 2 x\n", 3, "\"x\"");
  expect_refused(kBanner + "coordinate unsigned-integer general\n1 1 1\n1 1 -1\n", 3, "negative");
  expect_refused(kBanner + "coordinate real skew-symmetric\n2 2 1\n2 2 1\n", 3, "diagonal");
  expect_refused(kBanner + "coordinate integer skew-symmetric\n2 2 1\n2 1 -9223372036854775808\n", 3, "opposite");
}

TEST(MatrixMarket, DoesNotBelieveAHugeCount) {
  expect_refused(kReal + "1 1 18446744073709551615\n1 1 1\n", 3, "after 1 of", Errc::truncated);
  expect_refused(kBanner + "array real symmetric\n4294967295 4294967295\n1\n", 3, "after 1 of", Errc::truncated);
}

TEST(MatrixMarket, BoundsLinesButNotComments) {
  const std::string filler(kMiB, '1');
  EXPECT_EQ(outcome(fmt::format("%{1}\n{0}%{1}\r1 1 1\n1 1 2 %{1}\n%{1}", kReal, filler)), "1x1 0,0=2");
  expect_refused(kReal + "1 1 1\n1 1 " + filler + "\n", 3, "more than 65536 bytes");
  expect_refused(kReal + "1 1 1\n1 1 " + filler.substr(0, 64 * kKiB) + "\n", 3, "more than 65536 bytes");
  expect_refused(kReal + "%" + filler + '\0' + filler + "\n1 1 0\n", 2, "NUL");
}

TEST(MatrixMarket, CountsLinesWhereverABlockEnds) {
  for (const char* end : {"\n", "\r\n", "\r"}) {
    for (const std::size_t block : {256 * kKiB - kReal.size(), 256 * kKiB}) {
      for (std::size_t size = block - 12; size <= block + 2; ++size) {
        expect_refused(fmt::format("{0}%{1}{2}1 1 1{2}x{2}", kReal, std::string(size, 'c'), end), 4, "\"x\"");
      }
    }
  }
}

TEST(MatrixMarket, ReadsFromThePositionAndFromAPipe) {
  const std::string text = kReal + "1 1 1\n1 1 2\n";
  const PosixFile file = file_of("skip" + text);
  ASSERT_EQ(::lseek(file.fd(), 4, SEEK_SET), 4);
  EXPECT_EQ(outcome(file), "1x1 0,0=2");

  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  ASSERT_EQ(::write(ends[1], text.data(), text.size()), std::ssize(text));
  ::close(ends[1]);
  EXPECT_EQ(outcome(PosixFile::adopt(ends[0], "pipe")), "1x1 0,0=2");
}

TEST(MatrixMarket, ReadsWhatWasWrittenOnAnyNumberOfThreads) {
  const std::array<const char*, 3> symmetries = {"general", "symmetric", "skew-symmetric"};
  const std::array<const char*, 5> ends = {"\n", "\r\n", "\r", " \n\n", "\n% 1 1 1\n"};
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937_64 random(seed);
    const bool array = seed % 2 == 0;
    const unsigned symmetry = seed % 3;
    const unsigned size = 300 + random() % 50;
    std::string body;
    std::string expected = fmt::format("{0}x{0}", size);
    std::size_t count = 0;
    for (unsigned column = 0; column < size; ++column) {
      for (unsigned row = symmetry == 0 ? 0 : column + symmetry - 1; row < size; ++row, ++count) {
        const double value = random() % 8 == 0 ? 0 : std::ldexp(static_cast<std::int64_t>(random()), -60);
        if (!array) body += fmt::format("{}\t{} ", row + 1, column + 1);
        body += fmt::format("{}{}", value, ends[random() % ends.size()]);
        if (array && value == 0) continue;
        expected += fmt::format(" {},{}={}", row, column, value);
        if (symmetry != 0 && row != column) {
          expected += fmt::format(" {},{}={}", column, row, symmetry == 2 ? -value : value);
        }
      }
    }
    const std::string text = fmt::format("{0}{1} real {2}\n{3} {3} {4}\n{5}", kBanner, array ? "array" : "coordinate",
                                         symmetries[symmetry], size, array ? "" : std::to_string(count), body);
    for (const unsigned threads : {1, 5}) EXPECT_TRUE(outcome(text, threads) == expected) << seed << ", " << threads;
  }
}

TEST(MatrixMarket, ReportsTheFirstFaultOnAnyNumberOfThreads) {
  constexpr std::size_t kCount = 100'000;
  const std::string line = "1 1 0.123456789\n";
  std::string good;
  for (std::size_t i = 0; i < kCount; ++i) good += line;
  for (unsigned seed = 0; seed < 16; ++seed) {
    std::mt19937_64 random(seed);
    std::string body = good;
    const std::size_t claimed = random() % kCount;
    const std::size_t first = random() % kCount;
    for (std::size_t i = first; i < kCount; i += 1 + random() % 20'000) body[i * line.size()] = 'x';
    expect_refused(fmt::format("{}1 1 {}\n{}", kReal, claimed, body), 3 + std::min(first, claimed),
                   first < claimed ? "row \"x\"" : "more than", Errc::invalid_argument, seed % 8);
  }
}

}  // namespace
}  // namespace headrace::test
