#include "headrace/text.hpp"

#include <gtest/gtest.h>

#include "support/data.hpp"

namespace headrace::test {
namespace {

TEST(Sizes, ReadsEverySpelling) {
  const std::vector<std::pair<const char*, std::uint64_t>> cases = {
      {"4096", 4096},       {"0", 0},
      {"64k", 65536},       {"64K", 65536},
      {"64KiB", 65536},     {"64kib", 65536},
      {"64 kB", 64000},     {"1.5 GB", 1500000000},
      {"1.5g", 1610612736}, {".5M", 524288},
      {" 7 B\r\n", 7},      {"0.1k", 102},
      {"010", 10},          {"18446744073709551615", UINT64_MAX}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(parse_size(text), bytes) << text;
}

TEST(Sizes, RefusesWhatIsAmbiguousOrTooLarge) {
  for (const char* text : {"", "k", ".", "-1", "1,5G", "4.096", "1.2.3k", "1e3", "12 parsecs", "1kk", "16EiB",
                           "18446744073709551616", "999999999999999999999999999999999999999999E"}) {
    EXPECT_EQ(failure_of([&] { parse_size(text); }), Errc::invalid_argument) << text;
  }
}

TEST(Sizes, WhatIsPrintedReadsBackClosely) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1536), "1.50 KiB");
  EXPECT_EQ(format_size((1 << 20) - 1), "1.00 MiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16.0 EiB");
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto size = static_cast<double>(random_size(INT64_MAX, random));
    EXPECT_NEAR(static_cast<double>(parse_size(format_size(static_cast<std::uint64_t>(size)))), size, size / 150);
  }
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("naïve 模型 🙂 a\\b"), "naïve 模型 🙂 a\\b");
  EXPECT_EQ(printable("a\nb\x1b[2J\x7f"), "a\\x0ab\\x1b[2J\\x7f");
  EXPECT_EQ(printable("\xff\xc0\xaf\xed\xa0\x80\xe2\x82"), "\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
}

TEST(Printable, GivesOneStableLineForAnyBytes) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    const Bytes bytes = random_bytes(40, seed);
    const std::string text = Error(Errc::io, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}).what();
    EXPECT_EQ(text.find_first_of("\n\r\x1b"), std::string::npos);
    EXPECT_EQ(printable(text), text);
  }
}

}  // namespace
}  // namespace headrace::test
