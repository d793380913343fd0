#include "formats/formats.hpp"

#include <random>
#include <set>

#include <gtest/gtest.h>

#include "formats/reader.hpp"
#include "formats/samples.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

using namespace pickled;

// One of each kind, with two arrays of `size` bytes where it can have two.
std::vector<std::string> valid_files(std::int32_t size) {
  const std::string data(size, 'x');
  const std::string count = std::to_string(size / 2);
  const std::string npy = npy_file(npy_dict("'<f2'", "(" + count + ",)"), data);
  const std::string json = R"({"a":{"dtype":"F16","shape":[)" + count + R"(],"data_offsets":[0,)" +
                           std::to_string(size) + R"(]},"b":{"dtype":"F4","shape":[],"data_offsets":[)" +
                           std::to_string(size) + "," + std::to_string(2 * size) + "]}}";
  const std::string object = dict(text("a") + tensor("0", "HalfStorage", size / 2) + "q\1" + integer(7) +
                                  list("h\1" + tensor("1", "UntypedStorage", size)));
  return {safetensors_file(json, data + data),
          npy,
          zip_file({{"a.npy", npy}, {"b.npy", npy}}),
          zip_file({{"a.npy", npy}, {"b.npy", npy}}, {.zip64 = true, .descriptors = true}),
          torch_file(object, {data, data}),
          torch_file(object, {data, data}, {.zip64 = true})};
}

bool keeps_contract(const Ranges& ranges, std::uint64_t file_size) {
  std::set<std::string> names;
  std::uint64_t end = 0;
  for (const auto& [name, width, offset, size] : ranges) {
    if (!std::has_single_bit(width) || width > 8 || size == 0 || size % width != 0) return false;
    if (offset < end || offset > file_size || size > file_size - offset || !names.insert(name).second) return false;
    end = offset + size;
  }
  return true;
}

void mutate(std::string& file, std::mt19937_64& random) {
  const std::size_t at = random() % file.size();
  const std::size_t size = std::min<std::size_t>(1 + random() % 8, file.size() - at);
  switch (random() % 8) {
    case 0:
      file.replace(at, size, size, random() % 2 == 0 ? '\0' : '\xff');
      break;
    case 1:
      file.replace(at, size, file.substr(random() % file.size(), size));
      break;
    case 2:
      file.replace(at, size, random() % 8, '9');
      break;
    case 3:
      ++file[at];
      break;
    default:
      file[at] = static_cast<char>(random());
  }
}

TEST(TypedRanges, OtherFilesCostOneSmallRead) {
  const std::string filler(100'000, 'x');
  const std::string legacy_torch = "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19." + filler;
  for (const std::string& file : {std::string("{"), filler, std::string(filler.size(), '\0'), legacy_torch,
                                  little_endian(UINT64_MAX, 8) + "{" + filler, zip_file({{"a/b.txt", filler}})}) {
    std::vector<std::size_t> reads;
    const formats::Source source = {file.size(), [&](std::uint64_t offset, std::span<std::byte> into) {
                                      reads.push_back(into.size());
                                      source_of(file).read(offset, into);
                                    }};
    EXPECT_EQ(formats::find_typed_ranges(source), Ranges());
    EXPECT_EQ(reads, std::vector{std::min<std::size_t>(file.size(), formats::kSmallRead)});
  }
}

TEST(TypedRanges, EveryFailedReadPassesThrough) {
  std::vector<std::string> files = valid_files(100'000);
  files.push_back(safetensors_file("{" + std::string(2 * formats::kLargeRead, ' ') + "}", ""));
  for (const std::string& file : files) {
    for (std::size_t failing = reads_of(file); failing > 0; --failing) {
      std::size_t reads = 0;
      const formats::Source source = {file.size(), [&](std::uint64_t offset, std::span<std::byte> into) {
                                        if (++reads == failing) throw Error(Errc::damaged, "a chunk is lost");
                                        source_of(file).read(offset, into);
                                      }};
      EXPECT_EQ(failure_of([&] { formats::find_typed_ranges(source); }), Errc::damaged);
    }
  }
}

TEST(TypedRanges, ATruncatedFileGivesNothing) {
  for (const std::string& file : valid_files(8)) {
    ASSERT_NE(ranges_of(file), Ranges());
    for (std::size_t size = 0; size < file.size(); ++size) EXPECT_EQ(ranges_of(file.substr(0, size)), Ranges()) << size;
  }
}

TEST(TypedRanges, AMutatedFileKeepsTheContract) {
  std::mt19937_64 random(1);
  for (const std::string& valid : valid_files(8)) {
    for (int round = 0; round < 3000; ++round) {
      std::string file = valid;
      for (int count = 0; count <= round % 3; ++count) mutate(file, random);
      ASSERT_TRUE(keeps_contract(ranges_of(file), file.size())) << hex(bytes_of(file));
    }
  }
}

}  // namespace
}  // namespace headrace::test
