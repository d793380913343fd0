#include "base/sizes.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/xet.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

// The hashes are those of hf-xet.
std::vector<std::pair<Bytes, std::string>> known_files() {
  const Bytes window = candidate_window();
  return {
      {{}, std::string(64, '0')},
      {joined({bytes_of("Hello World!")}), "a9dae0ad88b060bdd7e7c87abdcf95b132c95a0414b06d4f6beb68d287b87165"},
      {Bytes(131072), "7a7c18448d7ae35cc61c072281981c565fedb8a079b42c6ef4a0c846bb78c50d"},
      {Bytes(131073), "83f8f48adc7310b5748295b256ca24cdce2aac457679c98526e3a19e0388f58a"},
      {random_bytes(1'000'000), "3d17b2d7d64a0e011b6717a52d9a16bd2c3f05b743fa8adf52a7d75dafab6d89"},
      {repeated(window, 4000), "38c30c278797d3ec1e4e8ec76d1a0789e8eafcc097010659cf5e6c908d1427de"},
      {joined({Bytes(8127), window, Bytes(20000)}), "ad568bedfd7efac28ce2ec6f2c4259913297d9be153863d27bae7237d80d3b3b"},
      {joined({Bytes(8128), window, Bytes(20000)}), "94ad299d8e12a136b9c475781e4a5f51ae1abb01555f8e5ebfe979dcdb484e93"},
  };
}

Digest fold(const std::vector<Chunk>& chunks) {
  XetHasher hasher;
  for (const Chunk& chunk : chunks) hasher.add(chunk);
  return hasher.finish();
}

void append(std::vector<Chunk>& chunks, const std::vector<Chunk>& more) {
  chunks.insert(chunks.end(), more.begin(), more.end());
}

std::vector<Chunk> cut_all(Chunker& chunker, ConstSpan bytes) {
  std::vector<Chunk> chunks = chunker.update(bytes);
  append(chunks, chunker.finish());
  return chunks;
}

TEST(XetReference, EqualsTheOfficialTool) {
  for (const auto& [bytes, hash] : known_files()) {
    EXPECT_EQ(to_xet_hex(reference::xet_file_hash(reference::chunks(bytes))), hash);
  }
  EXPECT_EQ(to_xet_hex(reference::chunks(bytes_of("Hello World!"))[0].hash),
            "d8d408e608fb9ca213b9909a65d86d725f2de4d8d540324be8a363e7a6e228cb");
}

TEST(XetHasher, EqualsTheReferenceForAnyCount) {
  std::vector<Chunk> chunks;
  for (std::uint64_t count = 0; count < 400; ++count) {
    ASSERT_EQ(fold(chunks), reference::xet_file_hash(chunks)) << count;
    chunks.push_back({0, count * 1000 + 1, load<Digest>(random_bytes(32, count).data())});
  }
}

class ChunkerKernels : public DeviceTest {
 protected:
  void expect_reference(Chunker& chunker, ByteView bytes, std::size_t skew, const ChunkerOptions& options = {}) {
    const Buffer buffer = upload(bytes, skew);
    const std::vector<Chunk> expected = reference::chunks(bytes, options);
    on_every_dispatch_path([&] {
      ASSERT_EQ(cut_all(chunker, buffer.span().subspan(skew)), expected) << bytes.size() << " bytes at +" << skew;
    });
  }
};
HEADRACE_TEST_ON_EVERY_DEVICE(ChunkerKernels);

TEST_P(ChunkerKernels, GivesTheKnownHashes) {
  Chunker chunker(stream());
  for (const auto& [bytes, hash] : known_files()) {
    EXPECT_EQ(to_xet_hex(fold(cut_all(chunker, upload(bytes).span()))), hash);
  }
}

TEST_P(ChunkerKernels, AroundEveryBoundary) {
  Chunker chunker(stream());
  const Bytes input = random_bytes(600'000);
  for (const std::size_t size :
       sizes_around({xet::kWindow, xet::kMinChunk, 32 * kKiB, 84493, xet::kMaxChunk, 2 * xet::kMaxChunk, 512 * kKiB})) {
    for (const std::size_t skew : {0, 1, 15}) expect_reference(chunker, std::span(input).first(size), skew);
  }
}

// Lanes, steps and tiles all hand the hash on at multiples of 32 bytes, and the limits lie at such multiples too.
TEST_P(ChunkerKernels, FindsALoneCandidateAtEverySeam) {
  Chunker chunker(stream());
  const Bytes window = candidate_window();
  for (const std::size_t seam : {xet::kMinChunk, 32 * kKiB, xet::kMaxChunk, 256 * kKiB}) {
    for (std::size_t end = seam - 2; end <= seam + 66; ++end) {
      Bytes bytes(280'000);
      std::copy(window.begin(), window.end(), &bytes[end - window.size()]);
      expect_reference(chunker, bytes, end % 3 == 0 ? 0 : end * 7 % 16);
    }
  }
}

TEST_P(ChunkerKernels, AnyDensityOfCandidates) {
  Chunker chunker(stream());
  for (const std::size_t gap : {0, 1, 37, 1000, 4032, 4100, 4700, 8127, 8128, 8129}) {
    const Bytes period = joined({candidate_window(), Bytes(gap)});
    expect_reference(chunker, repeated(period, 700'000 / period.size()), gap % 16);
  }
}

// The first candidate comes too soon after a forced cut, so the second counts although it follows closely.
TEST_P(ChunkerKernels, ACandidateCloseBehindOneThatIsNoCut) {
  Chunker chunker(stream());
  const Bytes window = candidate_window();
  for (const std::size_t second : sizes_around({xet::kMinChunk, 4000 + xet::kMinChunk})) {
    Bytes bytes(1'100'000);
    for (const std::size_t end : {std::size_t{4000}, second}) {
      std::copy(window.begin(), window.end(), &bytes[xet::kMaxChunk + end - 64]);
    }
    expect_reference(chunker, bytes, 0);
  }
}

TEST_P(ChunkerKernels, FixedChunksOfAnySize) {
  const Bytes bytes = random_bytes(700'001);
  for (const std::uint64_t size : {512, 1000, 65536, 300'000, 700'001, 16 << 20}) {
    const ChunkerOptions options{ChunkerKind::fixed, size};
    Chunker chunker(stream(), options);
    expect_reference(chunker, bytes, 3, options);
  }
  for (const std::uint64_t size : {0, 511, (16 << 20) + 1}) {
    EXPECT_EQ(failure_of([&] { Chunker(stream(), {ChunkerKind::fixed, size}); }), Errc::invalid_argument);
  }
}

TEST_P(ChunkerKernels, StreamingDoesNotDependOnTheParts) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    std::mt19937_64 random(seed);
    const ChunkerOptions options{seed % 4 == 3 ? ChunkerKind::fixed : ChunkerKind::gear, 512 + random() % 100'000};
    const Bytes bytes = mixed_bytes(seed == 0 ? 20'000'000 : random() % 4'000'000, random);
    const Buffer buffer = upload(bytes);
    Chunker chunker(stream(), options);
    std::vector<Chunk> chunks;
    for (std::size_t offset = 0; offset < bytes.size();) {
      const std::size_t part = std::min(bytes.size() - offset, random_size(bytes.size(), random));
      append(chunks, chunker.update((random() % 2 == 0 ? on_host(bytes) : buffer.span()).subspan(offset, part)));
      offset += part;
    }
    append(chunks, chunker.finish());
    ASSERT_EQ(chunks, reference::chunks(bytes, options)) << "seed " << seed;
  }
}

// The reference is too slow for this much, so the measure is the host's result for parts that fit one slice.
TEST_P(ChunkerKernels, InputOfSeveralSlices) {
  std::mt19937_64 random(3);
  const Bytes part =
      joined({mixed_bytes(9'000'001, random), repeated(candidate_window(), GetParam() == "cuda" ? 600'000 : 20'000)});
  const std::size_t parts = (GetParam() == "cuda" ? 4 * kGiB : 136 * kMiB) / part.size() + 1;
  const Buffer buffer(device(), 5 + parts * part.size());
  Chunker piecewise(Stream(Device::open("cpu")));
  std::vector<Chunk> expected;
  for (std::size_t i = 0; i < parts; ++i) {
    stream().copy(buffer.span().subspan(5 + i * part.size(), part.size()), on_host(part));
    append(expected, piecewise.update(on_host(part)));
  }
  append(expected, piecewise.finish());
  Chunker chunker(stream());
  EXPECT_TRUE(cut_all(chunker, buffer.span().subspan(5)) == expected);
}

}  // namespace
}  // namespace headrace::test
