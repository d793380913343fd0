#include "kernels/host/blake3.hpp"

#include <numeric>

#include "kernels/reference/reference.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

using blake3::kLeaf;
using blake3::kSubtree;

Blake3Key some_key() {
  Blake3Key key{};
  std::iota(key.begin(), key.end(), 7);
  return key;
}

std::vector<std::size_t> edge_sizes() {
  return sizes_around({16, 64, 128, kLeaf, 2UL * kLeaf, 3UL * kLeaf, 8UL * kLeaf, 17UL * kLeaf, kSubtree,
                       2UL * kSubtree, 3UL * kSubtree, 4UL * kSubtree});
}

// The expected values are b3sum's.
TEST(Blake3Reference, EqualsTheOfficialTool) {
  EXPECT_EQ(to_hex(reference::blake3({})), "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262");
  EXPECT_EQ(to_hex(reference::blake3(random_bytes(1'000'000))),
            "e9e5c3915665f78779d5f494573edde4e587d95171eb71d1df2b82b88d99748b");
  EXPECT_EQ(to_hex(reference::blake3(random_bytes(1'000'000), some_key())),
            "f2d0333f178062b032c87d4e901c8fe658d5e191e31ae583e1ece822b7d7d17b");
}

TEST(Blake3OnOneThread, EqualsTheReference) {
  for (const std::size_t size : edge_sizes()) {
    const Bytes bytes = random_bytes(size, size);
    EXPECT_EQ(blake3::hash(bytes), reference::blake3(bytes)) << size;
    EXPECT_EQ(blake3::hash(bytes, some_key()), reference::blake3(bytes, some_key())) << size;
  }
}

class Blake3Kernels : public DeviceTest {
 protected:
  void expect_batch(ByteView bytes, ConstSpan placed, const std::vector<std::pair<std::size_t, std::size_t>>& ranges,
                    const std::optional<Blake3Key>& key) {
    std::vector<ConstSpan> messages;
    std::vector<Digest> expected;
    for (const auto& [offset, size] : ranges) {
      messages.push_back(placed.subspan(offset, size));
      expected.push_back(reference::blake3(bytes.subspan(offset, size), key));
    }
    on_every_dispatch_path([&] {
      const std::vector<Digest> digests = blake3_batch(messages, stream(), key);
      ASSERT_EQ(digests.size(), ranges.size());
      for (std::size_t i = 0; i < ranges.size(); ++i) {
        ASSERT_EQ(digests[i], expected[i]) << ranges[i].second << " bytes at +" << ranges[i].first;
      }
    });
  }
};
HEADRACE_TEST_ON_EVERY_DEVICE(Blake3Kernels);

TEST_P(Blake3Kernels, EveryShortLengthAtEveryAlignment) {
  const Bytes bytes = random_bytes(4096);
  std::vector<std::pair<std::size_t, std::size_t>> ranges;
  for (std::size_t size = 0; size <= 1200; ++size) {
    for (std::size_t skew = 0; skew < 16; ++skew) ranges.emplace_back(skew, size);
  }
  expect_batch(bytes, upload(bytes).span(), ranges, some_key());
}

TEST_P(Blake3Kernels, AroundEveryBoundaryUpToTheEndOfTheBuffer) {
  for (const std::size_t size : edge_sizes()) {
    for (const std::size_t skew : {0, 1, 15}) {
      const Bytes bytes = random_bytes(skew + size, size);
      expect_batch(bytes, upload(bytes).span(), {{skew, size}}, skew == 1 ? std::optional(some_key()) : std::nullopt);
    }
  }
}

TEST_P(Blake3Kernels, RandomBatchesInDeviceAndHostMemory) {
  std::mt19937_64 random(1);
  const Bytes bytes = random_bytes(2'000'000);
  std::vector<std::pair<std::size_t, std::size_t>> ranges(400);
  for (auto& range : ranges) range = {random() % 1'000'000, random_size(1'000'000, random)};
  expect_batch(bytes, upload(bytes).span(), ranges, std::nullopt);
  expect_batch(bytes, on_host(bytes), ranges, some_key());
  expect_batch(bytes, on_host(bytes), {}, std::nullopt);
}

TEST_P(Blake3Kernels, MoreMessagesThanOneJobTakes) {
  const Bytes bytes = random_bytes(1000);
  std::vector<std::pair<std::size_t, std::size_t>> ranges(140'000);
  for (std::size_t i = 0; i < ranges.size(); ++i) ranges[i] = {i % 901, i % 61};
  expect_batch(bytes, upload(bytes).span(), ranges, std::nullopt);
}

TEST_P(Blake3Kernels, StreamingDoesNotDependOnTheParts) {
  std::mt19937_64 random(2);
  Blake3 hasher(stream(), some_key());
  for (const std::size_t size : sizes_around({kLeaf, kSubtree, 2UL * kSubtree, 5UL * kSubtree, 8UL * kSubtree})) {
    const Bytes bytes = random_bytes(size, size);
    const Buffer buffer = upload(bytes);
    for (std::size_t offset = 0; offset < size;) {
      const std::size_t part =
          std::min(size - offset, random() % 4 == 0 ? kSubtree : random_size(3UL * kSubtree, random));
      hasher.update((random() % 2 == 0 ? on_host(bytes) : buffer.span()).subspan(offset, part));
      offset += part;
    }
    EXPECT_EQ(hasher.finish(), reference::blake3(bytes, some_key())) << size;
  }
}

TEST_P(Blake3Kernels, WaitsForTheWorkAlreadyQueued) {
  const Bytes bytes = random_bytes(3'000'000);
  const Buffer source = upload(bytes);
  const Buffer on_device(device(), bytes.size());
  Bytes back(bytes.size());
  stream().copy(on_device.span(), source.span());
  stream().copy({back.data(), back.size(), Memory::host}, on_device.span());
  const std::array<ConstSpan, 2> messages = {on_host(back), on_device.span()};
  const std::vector<Digest> digests = blake3_batch(messages, stream());
  EXPECT_EQ(digests, std::vector(2, reference::blake3(bytes)));
}

}  // namespace
}  // namespace headrace::test
