#include <map>

#include "base/sizes.hpp"
#include "kernels/cutter.hpp"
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

ChunkerOptions by_windows(const WindowOptions& window) { return {.kind = ChunkerKind::window, .window = window}; }

// Bytes that are a candidate as one window.
Bytes candidate_for(const WindowOptions& window) {
  for (std::uint64_t seed = 0;; ++seed) {
    Bytes bytes = random_bytes(window.size, seed);
    if (load<std::uint32_t>(reference::digest(window.hash, bytes).bytes.data()) % (1U << window.bits) == 0)
      return bytes;
  }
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

// The fast scans first estimate the top of the hash. One window in four billion has each of these tops.
TEST_P(ChunkerKernels, HashesAtBothEdgesOfTheCandidates) {
  Chunker chunker(stream());
  const std::map<std::uint64_t, Bytes> edges = {{0xffffffff, random_bytes(71, 0x03a109fa7bd7c496)},
                                                {0, random_bytes(65, 0x8173b4c8060b1e95)},
                                                {0xffff, random_bytes(72, 0xe0d51eeae3958351)},
                                                {0x10000, random_bytes(72, 0xba63de4042a44754)}};
  for (const auto& [top, window] : edges) {
    std::uint64_t hash = 0;
    for (const std::byte byte : window) hash = 2 * hash + xet::kGear[std::to_integer<std::size_t>(byte)];
    ASSERT_EQ(hash >> 32, top);
    // An odd period brings it to every place in a lane.
    expect_reference(chunker, repeated(joined({Bytes(9001 - window.size()), window}), 64), 0);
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

TEST_P(ChunkerKernels, HostInputOfSeveralUploads) {
  std::mt19937_64 random(4);
  const Bytes bytes = repeated(mixed_bytes(9'000'001, random), 12);
  const Buffer buffer = upload(bytes);
  for (const ChunkerOptions& options : {ChunkerOptions{}, {ChunkerKind::fixed, 16'000'000}, by_windows({.step = 28})}) {
    Chunker chunker(stream(), options);
    EXPECT_TRUE(cut_all(chunker, on_host(bytes)) == cut_all(chunker, buffer.span()));
  }
}

// With few bits, the first window that may end a chunk often does.
TEST_P(ChunkerKernels, WindowsAroundEveryBoundary) {
  const Bytes input = random_bytes(2 * xet::kMaxChunk + 1);
  for (const WindowOptions window : {WindowOptions{}, {.bits = 1}, {.bits = 10, .hash = DigestKind::sha1}}) {
    Chunker chunker(stream(), by_windows(window));
    for (const std::size_t size : sizes_around({20, xet::kMinChunk, 32 * kKiB, xet::kMaxChunk, 2 * xet::kMaxChunk})) {
      expect_reference(chunker, std::span(input).first(size), size % 16, by_windows(window));
    }
  }
}

TEST_P(ChunkerKernels, WindowsOfEveryShape) {
  const Bytes bytes = random_bytes(70'001);
  std::mt19937_64 random(5);
  for (const std::uint32_t size : {1, 2, 3, 4, 19, 20, 21, 48, 55, 56, 63, 64, 65, 119, 120, 8192}) {
    for (const std::uint32_t step : {1, 4, 7, 64, 8192}) {
      if (size > 1000 && step < 64) continue;
      const auto bits = static_cast<std::uint32_t>(1 + random() % (step > 4 ? 4 : 9));
      const ChunkerOptions options =
          by_windows({size, step, bits, random() % 2 == 0 ? DigestKind::md5 : DigestKind::sha1});
      SCOPED_TRACE(testing::Message() << "window " << size << ", step " << step << ", bits " << bits);
      Chunker chunker(stream(), options);
      expect_reference(chunker, bytes, random() % 16, options);
    }
  }
}

TEST_P(ChunkerKernels, FindsALoneWindowAtEverySeam) {
  for (const DigestKind hash : {DigestKind::md5, DigestKind::sha1}) {
    const WindowOptions window{.hash = hash};
    const Bytes candidate = candidate_for(window);
    Chunker chunker(stream(), by_windows(window));
    for (const std::size_t seam : {xet::kMinChunk, 32 * kKiB, xet::kMaxChunk}) {
      for (std::size_t end = seam - 16; end <= seam + 24; ++end) {
        // The input may stop just after the window, where loads must not reach on.
        Bytes bytes(end + 1 + end % 7 * (end % 5));
        std::copy(candidate.begin(), candidate.end(), &bytes[end - candidate.size()]);
        const std::size_t skew = end / 4 % 16;
        const Buffer buffer = upload(bytes, skew);
        const bool cuts = end % 4 == 0 && end >= xet::kMinChunk;
        const std::vector<Chunk> chunks = cut_all(chunker, buffer.span().subspan(skew));
        ASSERT_EQ(chunks[0].size, std::min(cuts ? end : bytes.size(), xet::kMaxChunk)) << end;
      }
    }
  }
}

TEST_P(ChunkerKernels, WindowsKeepTheirPlacesAcrossParts) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    std::mt19937_64 random(seed);
    const auto up_to = [&](std::uint32_t most) { return static_cast<std::uint32_t>(1 + random() % most); };
    const ChunkerOptions options =
        by_windows(seed < 2 ? WindowOptions{.bits = seed == 0 ? 14U : 32U}
                            : WindowOptions{up_to(70), 4 + up_to(30), 6 + up_to(8), DigestKind::sha1});
    const Bytes bytes = mixed_bytes(400'000 + random() % 600'000, random);
    const Buffer buffer = upload(bytes);
    const std::vector<Chunk> expected = reference::chunks(bytes, options);
    Chunker chunker(stream(), options);
    for (int input = 0; input < 2; ++input) {
      std::vector<Chunk> chunks;
      for (std::size_t offset = 0; offset < bytes.size();) {
        const std::size_t part = std::min(bytes.size() - offset, random_size(bytes.size(), random));
        append(chunks, chunker.update((random() % 4 == 0 ? on_host(bytes) : buffer.span()).subspan(offset, part)));
        offset += part;
      }
      append(chunks, chunker.finish());
      ASSERT_EQ(chunks, expected) << "seed " << seed;
    }
  }
}

TEST_P(ChunkerKernels, WindowsCountFromTheStartOfEachInput) {
  const ChunkerOptions options = by_windows({.bits = 9});
  const Bytes bytes = random_bytes(200'000);
  const std::vector<std::uint64_t> ends = {50'001, 50'001, 120'003, 200'000};
  std::vector<Chunk> expected;
  for (std::size_t i = 0, start = 0; i < ends.size(); start = ends[i++]) {
    for (const Chunk& chunk : reference::chunks(std::span(bytes).subspan(start, ends[i] - start), options)) {
      expected.push_back({start + chunk.offset, chunk.size, chunk.hash});
    }
  }
  std::vector<Chunk> chunks;
  EXPECT_EQ(kernels::Cutter(stream(), options).cut(upload(bytes).span(), ends, 0, chunks), bytes.size());
  EXPECT_EQ(chunks, expected);
}

TEST_P(ChunkerKernels, WindowsOfSeveralSlices) {
  const Bytes part = random_bytes(9'000'001);
  const std::size_t parts = (GetParam() == "cuda" ? kGiB : 68 * kMiB) / part.size() + 2;
  const Buffer buffer(device(), 5 + parts * part.size());
  for (std::size_t i = 0; i < parts; ++i)
    stream().copy(buffer.span().subspan(5 + i * part.size(), part.size()), on_host(part));
  for (const WindowOptions window : {WindowOptions{}, {33, 21, 7}}) {
    Chunker piecewise(Stream(Device::open("cpu")), by_windows(window));
    std::vector<Chunk> expected;
    for (std::size_t i = 0; i < parts; ++i) append(expected, piecewise.update(on_host(part)));
    append(expected, piecewise.finish());
    Chunker chunker(stream(), by_windows(window));
    EXPECT_TRUE(cut_all(chunker, buffer.span().subspan(5)) == expected);
  }
}

TEST_P(ChunkerKernels, RefusesImpossibleWindows) {
  for (const WindowOptions window : {WindowOptions{.size = 0},
                                     {.size = 8193},
                                     {.step = 0},
                                     {.step = 8193},
                                     {.bits = 0},
                                     {.bits = 33},
                                     {.hash = DigestKind::sha256}}) {
    EXPECT_EQ(failure_of([&] { Chunker(stream(), by_windows(window)); }), Errc::invalid_argument);
  }
}

}  // namespace
}  // namespace headrace::test
