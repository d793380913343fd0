#include "headrace/digests.hpp"

#include <thread>

#include "base/sizes.hpp"
#include "kernels/digests/constants.hpp"
#include "kernels/reference/reference.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

constexpr std::array kKinds = {DigestKind::md5, DigestKind::sha1, DigestKind::sha256};

Span writable(Bytes& bytes) { return {bytes.data(), bytes.size(), Memory::host}; }

Bytes reference_batch(DigestKind kind, const std::vector<ByteView>& messages) {
  Bytes digests;
  for (const ByteView message : messages) {
    const Digest digest = reference::digest(kind, message);
    for (std::size_t i = 0; i < digest_size(kind); ++i) digests.push_back(std::byte{digest.bytes[i]});
  }
  return digests;
}

// The examples of RFC 1321 and FIPS 180.
TEST(DigestReference, GivesThePublishedValues) {
  const auto text = [](DigestKind kind, std::string_view message) {
    return to_hex(reference::digest(kind, bytes_of(message))).substr(0, 2 * digest_size(kind));
  };
  const std::string_view two_blocks = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
  EXPECT_EQ(text(DigestKind::md5, ""), "d41d8cd98f00b204e9800998ecf8427e");
  EXPECT_EQ(text(DigestKind::md5, "abc"), "900150983cd24fb0d6963f7d28e17f72");
  EXPECT_EQ(text(DigestKind::sha1, "abc"), "a9993e364706816aba3e25717850c26c9cd0d89d");
  EXPECT_EQ(text(DigestKind::sha1, two_blocks), "84983e441c3bd26ebaae4aa1f95129e5e54670f1");
  EXPECT_EQ(text(DigestKind::sha256, "abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(text(DigestKind::sha256, two_blocks), "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}

// A message this long would hold a GPU thread for many seconds.
TEST(DigestPadding, HoldsLengthsOfMoreThan32Bits) {
  constexpr std::uint64_t kSize = 3 * kGiB + 64;
  EXPECT_EQ(digests::padding<digests::Md5>(14, 0, kSize), 512);
  EXPECT_EQ(digests::padding<digests::Md5>(15, 0, kSize), 6);
  EXPECT_EQ(digests::padding<digests::Sha1>(14, 0, kSize), 6);
  EXPECT_EQ(digests::padding<digests::Sha1>(15, 0, kSize), 512);
}

class Digests : public DeviceTest {
 protected:
  // Has `fill` write to host memory, and then to device memory at +skew.
  void expect_digests(const Bytes& expected, std::size_t skew, const std::function<void(Span)>& fill) {
    Bytes on_the_host(expected.size());
    fill(writable(on_the_host));
    EXPECT_TRUE(on_the_host == expected);
    const Buffer buffer = upload(Bytes(expected.size()), skew);
    fill(buffer.span().subspan(skew));
    EXPECT_TRUE(download(buffer.span().subspan(skew)) == expected);
  }
};
HEADRACE_TEST_ON_EVERY_DEVICE(Digests);

TEST_P(Digests, ABatchOfEveryLengthAndAlignment) {
  const Bytes bytes = random_bytes(300);
  const Buffer buffer = upload(bytes);
  std::vector<ByteView> views;
  std::vector<ConstSpan> messages;
  for (std::size_t skew = 0; skew <= 16; ++skew) {
    for (std::size_t size = 0; skew + size <= bytes.size(); ++size) {
      views.push_back(std::span(bytes).subspan(skew, size));
      messages.emplace_back(buffer.span().subspan(skew, size));
    }
  }
  for (const DigestKind kind : kKinds) {
    expect_digests(reference_batch(kind, views), 1, [&](Span to) { digest_batch(kind, messages, to, stream()); });
  }
}

TEST_P(Digests, BatchesMixLongAndShortMessagesOfHostAndDevice) {
  const Bytes bytes = random_bytes(600 * kKiB);
  const Buffer buffer = upload(bytes);
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    std::vector<ByteView> views = {bytes, bytes, {}};
    std::vector<ConstSpan> messages = {on_host(bytes), buffer.span(), {}};
    for (std::size_t count = random() % 60; count > 0; --count) {
      const std::size_t size = random_size(bytes.size(), random);
      const std::size_t offset = random() % (bytes.size() - size + 1);
      views.push_back(std::span(bytes).subspan(offset, size));
      messages.push_back((random() % 2 == 0 ? on_host(bytes) : buffer.span()).subspan(offset, size));
    }
    const DigestKind kind = kKinds[seed % 3];
    expect_digests(reference_batch(kind, views), seed, [&](Span to) { digest_batch(kind, messages, to, stream()); });
  }
}

TEST_P(Digests, ABatchOfSeveralJobs) {
  const Bytes bytes = random_bytes(200'000);
  for (const auto& [size, count] : {std::pair<std::size_t, std::size_t>(3, (1 << 20) + 7), {199'000, 7 * 25}}) {
    std::vector<ByteView> period;
    period.reserve(7);
    for (std::size_t i = 0; i < 7; ++i) period.push_back(std::span(bytes).subspan(i, size));
    std::vector<ConstSpan> messages;
    messages.reserve(count);
    for (std::size_t i = 0; i < count; ++i) messages.push_back(on_host(period[i % 7]));
    Bytes expected = repeated(reference_batch(DigestKind::sha1, period), count / 7 + 1);
    Bytes digests(20 * count);
    expected.resize(digests.size());
    digest_batch(DigestKind::sha1, messages, writable(digests), stream());
    EXPECT_TRUE(digests == expected) << size;
  }
}

TEST_P(Digests, SegmentsAroundEveryBoundary) {
  const Bytes input = random_bytes(129 * 384 + 1);
  for (const std::size_t segment : {1, 55, 56, 64, 119, 120, 128, 384}) {
    for (const std::size_t size : sizes_around({segment, 32 * segment, 37 * segment, 129 * segment})) {
      const ByteView bytes = std::span(input).first(size);
      for (const std::size_t skew : {0, 5}) {
        SCOPED_TRACE(testing::Message() << size << " bytes at +" << skew << " in segments of " << segment);
        const Buffer buffer = upload(bytes, skew);
        for (const DigestKind kind : kKinds) {
          expect_digests(reference::segment_digests(kind, bytes, segment), skew,
                         [&](Span to) { digest_segments(kind, buffer.span().subspan(skew), segment, to, stream()); });
        }
      }
    }
  }
}

// The period is a whole number of segments, and no divisor of a slice.
TEST_P(Digests, SegmentsOfSeveralSlicesAndRuns) {
  for (const auto& [segment, size] :
       {std::pair<std::size_t, std::size_t>(4096, 170 * kMiB), {1000, 40 * kMiB}, {3, 4 * kMiB}}) {
    const Bytes period = random_bytes(251 * segment);
    const Bytes bytes = repeated(period, size / period.size());
    const Bytes expected =
        repeated(reference::segment_digests(DigestKind::sha1, period, segment), size / period.size());
    const device::Pinned<std::byte> pinned(device(), bytes.size());
    std::copy(bytes.begin(), bytes.end(), pinned.data());
    for (const ConstSpan from : {on_host(bytes), ConstSpan(pinned.span())}) {
      Bytes digests(expected.size());
      digest_segments(DigestKind::sha1, from, segment, writable(digests), stream());
      EXPECT_TRUE(digests == expected) << segment;
    }
  }
}

TEST_P(Digests, StreamingDoesNotDependOnTheParts) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    std::mt19937_64 random(seed);
    const DigestKind kind = kKinds[seed % 3];
    const std::optional<std::uint64_t> segment =
        seed % 4 == 0 ? std::nullopt : std::optional(seed % 4 == 1 ? 4096 : 16 + random_size(100'000, random));
    Digester digester(stream(), kind, segment);
    for (const std::size_t size :
         {seed == 0 ? 9 * kMiB : random_size(300'000, random), 0UL, 2 * segment.value_or(32)}) {
      const Bytes bytes = random_bytes(size, seed);
      const Buffer buffer = upload(bytes);
      for (std::size_t offset = 0; offset < size;) {
        const std::size_t part = seed == 0 ? size : std::min(size - offset, random_size(size, random));
        digester.update((seed > 0 && random() % 2 == 0 ? on_host(bytes) : buffer.span()).subspan(offset, part));
        offset += part;
      }
      const Bytes message = segment ? reference::segment_digests(kind, bytes, *segment) : bytes;
      ASSERT_EQ(digester.finish(), reference::digest(kind, message)) << "seed " << seed << ", " << size << " bytes";
    }
  }
}

TEST_P(Digests, WaitForEarlierWorkOnTheStream) {
  const Bytes bytes = random_bytes(1000);
  const Buffer buffer = upload(bytes);
  const device::Pinned<std::byte> late(device(), bytes.size());
  const ConstSpan message = late.span();
  const std::array<std::function<void(Bytes&)>, 3> calls = {
      [&](Bytes& to) {
        digest_batch(DigestKind::sha256, {&message, 1}, writable(to), stream());
      },
      [&](Bytes& to) { digest_segments(DigestKind::sha256, message, 1000, writable(to), stream()); },
      [&](Bytes& to) {
        Digester digester(stream(), DigestKind::sha256);
        digester.update(message);
        std::memcpy(to.data(), digester.finish().bytes.data(), to.size());
      }};
  for (const auto& call : calls) {
    std::fill_n(late.data(), late.size(), std::byte{});
    Gate gate(stream());
    stream().copy(late.span(), buffer.span());
    const std::jthread opener([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      gate.open();
    });
    Bytes digest(32);
    call(digest);
    EXPECT_TRUE(digest == reference_batch(DigestKind::sha256, {bytes}));
  }
}

TEST_P(Digests, RefuseImpossibleSizes) {
  Bytes bytes(100);
  const ConstSpan message = on_host(bytes);
  for (const std::uint64_t segment : {0UL, kGiB + 1}) {
    EXPECT_EQ(failure_of([&] { digest_segments(DigestKind::md5, {}, segment, {}, stream()); }), Errc::invalid_argument);
    EXPECT_EQ(failure_of([&] { Digester(stream(), DigestKind::md5, segment); }), Errc::invalid_argument);
  }
  for (const std::uint64_t room : {0, 15, 17}) {
    const Span to = writable(bytes).subspan(0, room);
    EXPECT_EQ(failure_of([&] { digest_segments(DigestKind::md5, message, 100, to, stream()); }),
              Errc::invalid_argument);
    EXPECT_EQ(failure_of([&] { digest_batch(DigestKind::md5, {&message, 1}, to, stream()); }), Errc::invalid_argument);
  }
  EXPECT_EQ(failure_of([&] { digest_batch(DigestKind::md5, {}, {}, stream()); }), std::nullopt);
}

}  // namespace
}  // namespace headrace::test
