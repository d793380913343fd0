#include "headrace/files.hpp"

#include <sys/stat.h>

#include <thread>

#include "base/file.hpp"
#include "base/sizes.hpp"
#include "kernels/reference/reference.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

class Files : public DeviceTest {
 protected:
  // With one thread the host's batches are 4 MiB.
  static Execution execution() { return {open({.threads = 1})}; }

  std::filesystem::path add(ByteView bytes) {
    put_file(paths_.emplace_back(folder_ / std::to_string(paths_.size())), bytes);
    return paths_.back();
  }

  const TempFolder folder_;
  std::vector<std::filesystem::path> paths_;
};
HEADRACE_TEST_ON_EVERY_DEVICE(Files);

TEST_P(Files, HashesEqualTheReferenceHoweverFilesShareBatches) {
  std::mt19937_64 random(1);
  std::vector<std::optional<std::pair<Digest, Digest>>> expected;
  for (std::size_t i = 0; i < 120; ++i) {
    if (i % 50 == 7) {
      paths_.push_back(i == 7 ? folder_ / "absent" : folder_.path());
      expected.emplace_back();
      continue;
    }
    const std::size_t large = GetParam() == "cuda" ? 64 * kMiB : 4 * kMiB;
    const Bytes bytes = mixed_bytes(i < 3 ? large + i - 1 : random_size(3 * kMiB, random), random);
    add(bytes);
    expected.emplace_back(std::pair(reference::xet_file_hash(reference::chunks(bytes)), reference::blake3(bytes)));
  }
  for (const HashAlgorithm algorithm : {HashAlgorithm::xet, HashAlgorithm::blake3}) {
    std::vector<FileHash> files;
    hash_files(
        paths_, algorithm, [&](const FileHash& file) { files.push_back(file); }, execution());
    ASSERT_EQ(files.size(), paths_.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      EXPECT_EQ(files[i].path, paths_[i]);
      ASSERT_EQ(files[i].failure.has_value(), !expected[i]) << i;
      if (!expected[i]) continue;
      EXPECT_EQ(files[i].digest, algorithm == HashAlgorithm::xet ? expected[i]->first : expected[i]->second) << i;
    }
  }
}

TEST_P(Files, AFileAndAPipeGiveTheReferenceChunks) {
  std::mt19937_64 random(2);
  const Bytes bytes = mixed_bytes(17 * kMiB, random);
  const std::filesystem::path file = add(bytes);
  const std::filesystem::path pipe = folder_ / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  for (const ChunkerOptions options : {ChunkerOptions{}, {ChunkerKind::fixed, 1000}, {ChunkerKind::fixed, 5'000'000}}) {
    const std::jthread writer([&] {
      EXPECT_EQ(::write(PosixFile::open(pipe, O_WRONLY).fd(), bytes.data(), bytes.size()), std::ssize(bytes));
    });
    const std::vector<Chunk> expected = reference::chunks(bytes, options);
    for (const std::filesystem::path& path : {pipe, file}) {
      std::vector<Chunk> chunks;
      chunk_file(
          path, options, [&](const Chunk& chunk) { chunks.push_back(chunk); }, execution());
      EXPECT_TRUE(chunks == expected) << path;
    }
  }
}

TEST_P(Files, AnInsertionMovesOnlyTheGearCutsNearIt) {
  const Bytes bytes = random_bytes(8 * kMiB);
  const std::filesystem::path before = add(bytes);
  const std::filesystem::path after =
      add(joined({std::span(bytes).first(2 * kMiB), bytes_of("!"), std::span(bytes).subspan(2 * kMiB)}));
  const Comparison gear = compare_files(before, after, {}, execution());
  EXPECT_EQ(gear.bytes, 8 * kMiB + 1);
  EXPECT_GT(gear.similarity(), 0.97);
  EXPECT_LT(gear.similarity(), 1);
  EXPECT_EQ(compare_files(before, after, {ChunkerKind::fixed}, execution()).shared_bytes, 2 * kMiB);
  EXPECT_EQ(compare_files(before, add({}), {}, execution()).similarity(), 1);
  EXPECT_EQ(failure_of([&] { compare_files(before, folder_ / "absent", {}, execution()); }), Errc::not_found);
}

}  // namespace
}  // namespace headrace::test
