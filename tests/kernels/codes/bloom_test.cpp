#include "headrace/bloom.hpp"

#include "kernels/codes/placed.hpp"
#include "kernels/codes/reference/codes.hpp"
#include "kernels/codes/reference/false_positives.hpp"
#include "kernels/codes/staging.hpp"
#include "store/chunks/filter.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

constexpr std::size_t kHash = sizeof(Digest);

TEST(BloomReference, SetsTheBitsThatTheFormatStates) {
  Bytes hash(kHash, std::byte{0xff});
  hash[11] = std::byte{0x7f};  // Just short of half way: the second block of three.
  for (unsigned word = 0; word < 8; ++word) hash[16 + word] = static_cast<std::byte>(64 + 4 * word + 1);
  Bytes filter(3 * 32);
  reference::bloom_insert(filter, hash);
  std::array<std::uint32_t, 24> words{};
  for (unsigned word = 0; word < 8; ++word) words[8 + word] = 2U << 4 * word;
  EXPECT_TRUE(same_bytes(filter, std::as_bytes(std::span(words))));
}

TEST(IndexFilter, EqualsTheReference) {
  const Bytes hashes = random_bytes(9000 * kHash);
  const ByteView inserted = ByteView(hashes).first(3000 * kHash);
  store::Filter filter(77);
  for (std::size_t at = 0; at < inserted.size(); at += kHash) filter.insert(load<Digest>(&hashes[at]));
  Bytes expected(77 * 32);
  reference::bloom_insert(expected, inserted);
  EXPECT_TRUE(same_bytes(filter.bytes(), expected));
  Bytes answers;
  for (std::size_t at = 0; at < hashes.size(); at += kHash) {
    answers.push_back(static_cast<std::byte>(filter.may_hold(load<Digest>(&hashes[at]))));
  }
  EXPECT_TRUE(same_bytes(answers, reference::bloom_query(expected, hashes)));
}

class BloomKernels : public DeviceTest {
 protected:
  // Inserts the first half of the hashes in two calls, and asks about all.
  void expect_reference(std::size_t blocks, std::size_t count, Memory of_hashes, Memory of_answers, std::size_t skew) {
    SCOPED_TRACE(testing::Message() << count << " hashes at +" << skew << " in " << blocks << " blocks");
    const Bytes bytes = random_bytes(count * kHash, count + skew);
    const Placed hashes(stream(), bytes, of_hashes, skew);
    const Placed answers(stream(), Bytes(count, std::byte{7}), of_answers, skew);
    const std::size_t inserted = (count + 1) / 2 * kHash;
    const std::size_t at_first = count / 3 * kHash;
    BloomFilter filter(stream(), 32 * blocks);
    filter.insert(hashes.span().subspan(0, at_first));
    filter.insert(hashes.span().subspan(at_first, inserted - at_first));
    filter.query(hashes.span(), answers.span());

    Bytes expected(32 * blocks);
    reference::bloom_insert(expected, ByteView(bytes).first(inserted));
    EXPECT_TRUE(same_bytes(download(filter.bits()), expected));
    EXPECT_TRUE(same_bytes(answers.read(), reference::bloom_query(expected, bytes)));
  }

  Bytes ask(BloomFilter& filter, ConstSpan hashes) {
    Bytes answers(hashes.size() / kHash);
    filter.query(hashes, {answers.data(), answers.size(), Memory::host});
    return answers;
  }
};
HEADRACE_TEST_ON_EVERY_DEVICE(BloomKernels);

TEST_P(BloomKernels, CountsAroundEveryBoundary) {
  for (const std::size_t count : sizes_around({32, 64, 256, 1024, 16384, 32768})) {
    expect_reference(1 + count / 60, count, Memory::device, Memory::device, count % 3);
  }
}

TEST_P(BloomKernels, RandomSizesAtEveryAlignment) {
  std::mt19937_64 random(1);
  for (std::size_t skew = 0; skew <= 32; ++skew) {
    const std::size_t blocks = 1 + random_size(70'000, random);
    const std::size_t count = random_size(20'000, random);
    const Memory of_hashes = random_memory(random);
    expect_reference(blocks, count, of_hashes, random_memory(random), skew);
  }
}

TEST_P(BloomKernels, MoreHostMemoryThanIsStagedAtOnce) {
  expect_reference(10'001, 2 * kernels::Staging::kRoom / kHash + 1, Memory::host, Memory::host, 3);
}

TEST_P(BloomKernels, TheLeastAndGreatestHashesTakeTheEndBlocks) {
  const Bytes hashes = joined({Bytes(kHash), Bytes(kHash, std::byte{0xff})});
  BloomFilter filter(stream(), 32 * 1000);
  filter.insert(on_host(hashes));
  const Bytes bits = download(filter.bits());
  EXPECT_EQ(bits.front(), std::byte{1});
  EXPECT_EQ(bits.back(), std::byte{0x80});
}

TEST_P(BloomKernels, FalsePositivesFollowTheFormula) {
  constexpr std::size_t kBlocks = 4001;
  const Bytes absent = random_bytes(500'000 * kHash, 1);
  for (const std::size_t load : {16, 32}) {
    BloomFilter filter(stream(), 32 * kBlocks);
    const Bytes present = random_bytes(load * kBlocks * kHash, 2);
    filter.insert(on_host(present));
    EXPECT_TRUE(same_bytes(ask(filter, on_host(present)), Bytes(load * kBlocks, std::byte{1})));
    const Bytes answers = ask(filter, on_host(absent));
    const double rate = static_cast<double>(std::count(answers.begin(), answers.end(), std::byte{1})) / answers.size();
    EXPECT_NEAR(rate / reference::false_positives(load), 1, 0.2) << load << " hashes to a block";
  }
}

TEST_P(BloomKernels, LoadsTheBitsOfAnotherDeviceAfterTheWorkAlreadyQueued) {
  const Bytes hashes = random_bytes(50'000 * kHash);
  BloomFilter theirs(Stream(Device::open("cpu")), 32 * 500);
  theirs.insert(on_host(hashes).subspan(0, 20'000 * kHash));
  const Buffer source = upload(hashes);
  Bytes late(hashes.size());
  BloomFilter ours(stream(), 32 * 500);
  stream().copy(ours.bits(), {theirs.bits().data(), theirs.bits().size(), Memory::host});
  stream().copy({late.data(), late.size(), Memory::host}, source.span());
  const Bytes answers = ask(ours, on_host(late));
  EXPECT_TRUE(same_bytes(answers, ask(theirs, on_host(hashes))));
}

TEST_P(BloomKernels, RefusesWhatCannotBe) {
  for (const std::uint64_t size : {0UL, 31UL, 48UL, 32 * kGiB + 32}) {
    EXPECT_TRUE(is_refused("from 32 bytes to 32 GiB", [&] { return BloomFilter(stream(), size); })) << size;
  }
  BloomFilter filter(stream(), 32);
  const Buffer buffer(device(), 100);
  const Span bytes = buffer.span();
  EXPECT_TRUE(is_refused("multiple of 32", [&] { filter.insert(bytes); }));
  EXPECT_TRUE(is_refused("multiple of 32", [&] { filter.query(bytes.subspan(0, 33), bytes.subspan(99)); }));
  EXPECT_TRUE(is_refused("one byte each", [&] { filter.query(bytes.subspan(0, 64), bytes.subspan(99)); }));
  EXPECT_TRUE(is_refused("overlap", [&] { filter.query(bytes.subspan(0, 64), bytes.subspan(63, 2)); }));
}

}  // namespace
}  // namespace headrace::test
