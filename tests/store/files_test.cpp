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
        paths_, {algorithm}, [&](const FileHash& file) { files.push_back(file); }, execution());
    ASSERT_EQ(files.size(), paths_.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      EXPECT_EQ(files[i].path, paths_[i]);
      ASSERT_EQ(files[i].failure.has_value(), !expected[i]) << i;
      if (!expected[i]) continue;
      EXPECT_EQ(files[i].digest, algorithm == HashAlgorithm::xet ? expected[i]->first : expected[i]->second) << i;
    }
  }
}

TEST_P(Files, DigestsEqualTheReferenceHoweverFilesShareBatches) {
  std::mt19937_64 random(3);
  std::vector<std::optional<Bytes>> contents;
  for (std::size_t i = 0; i < 40; ++i) {
    if (i % 20 == 7) {
      paths_.push_back(i == 7 ? folder_ / "absent" : folder_.path());
      contents.emplace_back();
      continue;
    }
    const std::size_t large = GetParam() == "cuda" ? 65 * kMiB : 5 * kMiB;
    add(*contents.emplace_back(random_bytes(i == 2 ? large : i == 3 ? 0 : random_size(400 * kKiB, random), i)));
  }
  for (const auto& [algorithm, kind, segment] :
       {std::tuple(HashAlgorithm::sha256, DigestKind::sha256, 0), {HashAlgorithm::md5_tree, DigestKind::md5, 1000}}) {
    std::vector<FileHash> files;
    hash_files(
        paths_, {algorithm, static_cast<std::uint64_t>(segment)}, [&](const FileHash& file) { files.push_back(file); },
        execution());
    ASSERT_EQ(files.size(), paths_.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      EXPECT_EQ(files[i].path, paths_[i]);
      ASSERT_EQ(files[i].failure.has_value(), !contents[i]) << i;
      if (!contents[i]) continue;
      const Bytes message = segment == 0 ? *contents[i] : reference::segment_digests(kind, *contents[i], segment);
      EXPECT_EQ(files[i].digest, reference::digest(kind, message)) << i;
    }
  }
}

TEST_P(Files, AListenerThatThrowsStopsTheDigestOfAHugeFile) {
  std::filesystem::resize_file(add(bytes_of("sparse")), 256 * kGiB);
  Execution stopped = execution();
  stopped.progress = [](const Progress& progress) {
    if (progress.done_bytes > 0) throw Error(Errc::cancelled, "stop");
  };
  EXPECT_EQ(failure_of([&] {
              hash_files(
                  paths_, {HashAlgorithm::md5}, [](const FileHash&) { FAIL(); }, stopped);
            }),
            Errc::cancelled);
}

TEST_P(Files, WindowCutsSurviveOnlyAnInsertionOfWholeSteps) {
  const Bytes bytes = random_bytes(5 * kMiB);
  const std::filesystem::path before = add(bytes);
  const std::filesystem::path after = add(joined({bytes_of("12345678"), bytes}));
  const std::array<ChunkerOptions, 3> chunkers = {
      {{ChunkerKind::fixed}, {ChunkerKind::window}, {ChunkerKind::window, 0, {20, 16, 12}}}};
  const std::vector<Comparison> results = compare_chunkers(before, after, chunkers, execution());
  ASSERT_EQ(results.size(), 3);
  EXPECT_EQ(results[0].shared_bytes, 0);
  EXPECT_GT(results[1].similarity(), 0.9);
  EXPECT_EQ(results[2].shared_bytes, 0);
  for (const Comparison& result : results) EXPECT_EQ(result.bytes, bytes.size() + 8);
}

TEST_P(Files, AFileAndAPipeGiveTheReferenceChunks) {
  std::mt19937_64 random(2);
  const Bytes bytes = mixed_bytes(17 * kMiB, random);
  const std::filesystem::path file = add(bytes);
  const std::filesystem::path pipe = folder_ / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  for (const ChunkerOptions options : {ChunkerOptions{},
                                       {ChunkerKind::fixed, 1000},
                                       {ChunkerKind::fixed, 5'000'000},
                                       {ChunkerKind::window, 0, {20, 60, 9}}}) {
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
