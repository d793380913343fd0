// Single files with encryption and parity.

#include <numeric>

#include "store/protection/protected_disk.hpp"
#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

using store::kParityBlock;

struct OneFile {
  explicit OneFile(const Protection& protection) {
    bare->make_folder("");
    disk.adopt(disk.make_features(protection));
  }

  // In parts of random sizes. Gives what is on the disk.
  Bytes write(const Bytes& contents, std::mt19937_64& random) {
    bare->remove("file");
    const auto output = disk.create("file");
    for (ByteView rest = contents; !rest.empty();) {
      const std::size_t count = random_size(rest.size(), random);
      output->append(rest.first(count));
      rest = rest.subspan(count);
    }
    output->finish();
    return bare->files()["file"];
  }

  std::optional<Bytes> read() {
    Bytes contents;
    return store::damage_in([&] { contents = store::read_file(disk, "file", SIZE_MAX); }) ? std::nullopt
                                                                                          : std::optional(contents);
  }

  Bytes mended() {
    bare->remove("mended");
    const auto output = bare->create("mended");
    disk.open_stripes("file")->examine(output.get());
    return bare->files()["mended"];
  }

  MemoryDisk::Hook hook;
  const std::shared_ptr<MemoryDisk> bare = MemoryDisk().handle([this](const MemoryDisk::Operation& operation) {
    if (hook) hook(operation);
  });
  store::ProtectedDisk disk{bare, {.ask = [](bool) { return kPassword; }}};
};

using ProtectedFiles = testing::TestWithParam<Protection>;
TEST_EACH_PROTECTION(ProtectedFiles);

TEST_P(ProtectedFiles, AnyRangeOfAFileOfAnySizeReadsBack) {
  std::mt19937_64 random(1);
  OneFile file(GetParam());
  for (const std::size_t size :
       sizes_around({4032, 4080, 4096, 3 * 4080, 64 * 4080, 64 * 4096, 192 * 4080, 1'000'000})) {
    const Bytes contents = random_bytes(size, size);
    ASSERT_EQ(file.write(contents, random).size(), file.disk.stored_size(size));
    const auto input = file.disk.open("file");
    ASSERT_EQ(input->size(), size);
    for (int trial = 0; trial < 20; ++trial) {
      Bytes part(trial == 0 ? size : random_size(size, random));
      const std::size_t offset = random() % (size - part.size() + 1);
      input->read(offset, part);
      ASSERT_TRUE(std::equal(part.begin(), part.end(), contents.begin() + offset)) << size << " at " << offset;
    }
    EXPECT_TRUE(store::damage_in([&] { input->read(size, *std::make_unique<Bytes>(1)); }));
  }
}

TEST(Stripes, AnyMOfThemMayBeDamagedInAnyWayAndAreMendedExactly) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 150; ++trial) {
    const Parity parity{static_cast<unsigned>(1 + random() % 11), static_cast<unsigned>(1 + random() % 4)};
    OneFile file({trial % 10 == 0, parity, 10});
    const Bytes contents = random_bytes(random_size(300'000, random), trial);
    const Bytes whole = file.write(contents, random);
    const std::size_t stripes = parity.data + parity.parity;
    const std::size_t length = whole.size() / stripes;

    Bytes damaged = whole;
    const std::size_t cut = random() % (parity.parity + 1);
    std::vector<std::size_t> order(stripes - cut);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    for (std::size_t i = 0; i < parity.parity - cut; ++i) {
      std::byte* stripe = &damaged[order[i] * length];
      const int way = static_cast<int>(random() % 4);
      if (way == 0) std::fill_n(stripe, length, std::byte{});
      if (way == 1) std::copy_n(random_bytes(length, random()).begin(), length, stripe);
      if (way == 2) std::copy_n(&whole[(order[i] + 1) % stripes * length], length, stripe);
      if (way == 3) stripe[random() % length] ^= std::byte{4};
    }
    if (cut > 0) damaged.resize(whole.size() - cut * length + (trial % 2 == 0 ? 0 : random() % length));
    if (cut == 0 && trial % 3 == 0) damaged.resize(damaged.size() + random() % 10'000);
    file.bare->overwrite("file", damaged);

    SCOPED_TRACE(testing::Message() << parity.data << '+' << parity.parity << ", trial " << trial);
    ASSERT_TRUE(file.read() == contents);
    const auto damage = file.disk.open_stripes("file")->examine();
    ASSERT_TRUE(damage.blocks > 0 && damage.lost == 0);
    ASSERT_TRUE(file.mended() == whole);
  }
}

TEST(Stripes, ARowWithOneBlockTooManyGoneCostsOnlyThoseBlocks) {
  std::mt19937_64 random(3);
  OneFile file(kWithParity);
  const Bytes contents = random_bytes(30 * 4080);
  Bytes bytes = file.write(contents, random);
  for (const std::size_t block : {4, 14, 34, 5, 26}) bytes[block * kParityBlock] ^= std::byte{1};
  file.bare->overwrite("file", bytes);
  const auto input = file.disk.open("file");
  for (std::size_t block = 0; block < 30; ++block) {
    Bytes part(4080);
    const bool lost = failure_of([&] { input->read(block * 4080, part); }) == Errc::damaged;
    EXPECT_EQ(lost, block == 4 || block == 14);
    EXPECT_TRUE(lost || std::equal(part.begin(), part.end(), &contents[block * 4080]));
  }
  file.bare->overwrite("file", file.mended());
  EXPECT_EQ(file.disk.open_stripes("file")->examine().blocks, 3U);
}

TEST(Stripes, ReadsThatFailAreRebuiltAndAreNoProofOfLoss) {
  std::mt19937_64 random(4);
  OneFile file(kWithParity);
  const Bytes contents = random_bytes(100'000);
  file.write(contents, random);
  int failures = 0;
  file.hook = [&](const MemoryDisk::Operation& operation) {
    if (operation.name == "read" && failures-- > 0) throw Error(Errc::io, "a bad sector");
  };
  const auto input = file.disk.open("file");
  Bytes back(contents.size());
  failures = 3;
  input->read(0, back);
  EXPECT_TRUE(back == contents);
  EXPECT_EQ(file.disk.rebuilt_blocks(), 2U);
  failures = INT32_MAX;
  EXPECT_EQ(failure_of([&] { input->read(0, back); }), Errc::io);
  EXPECT_EQ(failure_of([&] { (void)file.disk.open("file"); }), Errc::io);
}

TEST(Stripes, ParityTooLargeToHoldIsWrittenInSeveralPasses) {
  std::mt19937_64 random(5);
  OneFile file({false, {1, 3}});
  const Bytes contents = random_bytes(17 << 20);
  Bytes bytes = file.write(contents, random);
  EXPECT_EQ(file.disk.open_stripes("file")->examine().blocks, 0U);
  std::fill_n(bytes.begin(), bytes.size() / 4 * 3, std::byte{});
  file.bare->overwrite("file", bytes);
  EXPECT_TRUE(file.read() == contents);
}

TEST(EncryptedFiles, NoChangeGoesUnnoticed) {
  constexpr std::size_t kSalt = 32;
  constexpr std::size_t kBlock = 4112;
  std::mt19937_64 random(6);
  OneFile file(kEncrypted);
  const Bytes contents(3 * 4096);
  const Bytes other = file.write(contents, random);
  const Bytes whole = file.write(contents, random);
  std::vector<Bytes> changed;
  for (std::size_t at = 0; at < whole.size(); at += at < 40 || at + 40 > whole.size() ? 1 : 13) {
    changed.push_back(whole);
    changed.back()[at] ^= static_cast<std::byte>(1 << at % 8);
  }
  for (const std::size_t size :
       {kSalt, kSalt + kBlock, kSalt + 2 * kBlock, kSalt + 2 * kBlock + 16, kSalt + 16, whole.size() + 5}) {
    changed.emplace_back(whole).resize(size);
  }
  std::copy_n(&whole[kSalt], kBlock, &changed.emplace_back(whole)[kSalt + kBlock]);
  std::copy_n(&other[kSalt], kBlock, &changed.emplace_back(whole)[kSalt]);
  for (std::size_t i = 0; i < changed.size(); ++i) {
    file.bare->overwrite("file", changed[i]);
    ASSERT_FALSE(file.read()) << i << " of " << changed.size();
  }
}

}  // namespace
}  // namespace headrace::test
