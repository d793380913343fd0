#include "kernels/reference/planes.hpp"

#include <algorithm>
#include <cfenv>

#include "kernels/host/planes.hpp"
#include "kernels/plane_coder.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"
#include "support/numbers.hpp"

namespace headrace::test {
namespace {

using planes::Coding;
using planes::kLargest;
using reference::CodedChunk;

struct Case {
  Bytes chunk;
  std::uint32_t width;
  Bytes base = {};
};

// Each plane has a distribution of its own, from one symbol to noise.
Bytes skewed_bytes(std::size_t size, std::uint32_t width, std::mt19937_64& random) {
  Bytes bytes(size);
  for (std::size_t plane = 0; plane < width; ++plane) {
    const std::uint64_t common = random();
    const std::uint64_t others = 1 + random_size(255, random);
    const std::uint64_t rarity = 1 + random_size(100'000, random) * (random() % 3 / 2) + random() % 4;
    for (std::size_t i = plane; i < size; i += width) {
      bytes[i] = static_cast<std::byte>(common + (random() % rarity == 0 ? random() % others : 0));
    }
  }
  return bytes;
}

Case random_case(std::size_t size, std::uint32_t width, std::mt19937_64& random) {
  size = std::clamp<std::size_t>(size / width * width, width, kLargest);
  Case made{skewed_bytes(size, width, random), width};
  if (random() % 2 == 0) return made;
  made.base = random() % 2 == 0 ? random_bytes(size, random()) : skewed_bytes(size, width, random);
  for (std::size_t i = 0; i < size; ++i) made.chunk[i] ^= made.base[i];
  return made;
}

class Planes : public DeviceTest {
 protected:
  // Everything lies end to end, `skew` past an aligned address.
  std::vector<CodedChunk> encode(const std::vector<Case>& cases, std::size_t skew = 0) {
    Bytes all;
    Bytes bases;
    for (const Case& each : cases) {
      all.insert(all.end(), each.chunk.begin(), each.chunk.end());
      bases.insert(bases.end(), each.base.begin(), each.base.end());
    }
    const Buffer input = upload(all, skew);
    const Buffer base = upload(bases, skew);
    const Buffer scratch(device(), all.size());
    const Buffer out = upload(all);
    std::vector<kernels::EncodeTask> tasks;
    std::size_t offset = skew;
    std::size_t base_offset = skew;
    for (const Case& each : cases) {
      tasks.push_back({input.span().data() + offset, each.base.empty() ? nullptr : base.span().data() + base_offset,
                       static_cast<std::uint32_t>(each.chunk.size()), each.width});
      offset += each.chunk.size();
      base_offset += each.base.size();
    }
    const auto coder = kernels::PlaneCoder::make(stream(), tasks.size());
    const std::span<const planes::Encoded> results = coder->encode(tasks, scratch.span(), out.span());
    const Bytes stored = download(out.span());
    std::vector<CodedChunk> coded;
    const std::byte* next = stored.data();
    for (const planes::Encoded& result : results) {
      coded.push_back({result.coding, Bytes(next, next + result.size)});
      next += result.size;
    }
    return coded;
  }

  // A delta is decoded over its base. Both buffers end with their bytes, so that going too far shows.
  Bytes decode(const CodedChunk& coded, const Case& of, std::size_t skew = 0) {
    const bool delta = coded.coding == Coding::delta;
    const Buffer stored = upload(coded.bytes, skew);
    const Buffer chunk = upload(delta ? of.base : Bytes(of.chunk.size(), std::byte{0x5a}), skew);
    std::byte* const out = chunk.span().data() + skew;
    const kernels::DecodeTask task{stored.span().data() + skew,
                                   delta ? out : nullptr,
                                   out,
                                   static_cast<std::uint32_t>(coded.bytes.size()),
                                   static_cast<std::uint32_t>(of.chunk.size()),
                                   coded.coding == Coding::raw ? 0 : std::to_integer<std::uint32_t>(coded.bytes[0])};
    kernels::PlaneCoder::make(stream(), 1)->decode({&task, 1});
    return download(chunk.span().subspan(skew));
  }

  void expect_as_the_reference(const std::vector<Case>& cases, std::size_t skew) {
    std::vector<CodedChunk> expected;
    for (const Case& each : cases) {
      const CodedChunk& coded = expected.emplace_back(reference::encode_planes(each.chunk, each.width, each.base));
      if (coded.coding == Coding::raw) continue;
      ASSERT_TRUE(reference::decode_planes(coded.bytes, each.chunk.size(),
                                           coded.coding == Coding::delta ? each.base : Bytes()) == each.chunk);
    }
    on_every_dispatch_path([&] {
      const std::vector<CodedChunk> coded = encode(cases, skew);
      for (std::size_t i = 0; i < cases.size(); ++i) {
        SCOPED_TRACE(testing::Message() << "case " << i << ": " << cases[i].chunk.size() << " bytes of width "
                                        << cases[i].width << " at +" << skew);
        ASSERT_TRUE(coded[i] == expected[i]) << coded[i].bytes.size() << " against " << expected[i].bytes.size();
        ASSERT_TRUE(decode(expected[i], cases[i], skew) == cases[i].chunk);
      }
    });
  }
};

TEST_P(Planes, EqualsTheReferenceAroundEveryBoundary) {
  std::mt19937_64 random(1);
  for (const std::size_t skew : {0, 1}) {
    std::vector<Case> cases;
    for (const std::uint32_t width : {1, 2, 4, 8}) {
      for (const std::size_t numbers : sizes_around({32, 256, 4096 / width, 16384 / width, kLargest / width})) {
        cases.push_back(random_case(numbers * width, width, random));
      }
    }
    expect_as_the_reference(cases, skew);
  }
}

TEST_P(Planes, EqualsTheReferenceOnRandomDistributions) {
  std::mt19937_64 random(2);
  std::vector<Case> cases;
  while (cases.size() < 150) {
    const std::uint32_t width = 1 << random() % 4;
    cases.push_back(random_case(random() % 2 == 0 ? kLargest : random_size(kLargest / 16, random) * 16, width, random));
  }
  expect_as_the_reference(cases, 0);
}

TEST_P(Planes, KeepsEveryBitPattern) {
  // Every 16-bit value, NaNs and all, in an order that leaves something to code.
  std::vector<Case> cases;
  for (std::uint32_t first = 0; first < 1 << 16; first += 1 << 13) {
    std::vector<std::uint16_t> values(kLargest / 2);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = first + i / 4;
    const ByteView bytes = std::as_bytes(std::span(values));
    cases.push_back({{bytes.begin(), bytes.end()}, 2});
  }
  // One odd byte among the most that there can be, in each lane's place at the start, the middle and the end.
  for (const std::size_t place : {0U, 31U, kLargest / 2, kLargest - 1}) {
    cases.push_back({Bytes(kLargest), 1});
    cases.back().chunk[place] = std::byte{255};
  }
  expect_as_the_reference(cases, 0);
}

TEST_P(Planes, ComesCloseToTheEntropy) {
  for (const std::uint32_t width : {1, 2, 4, 8}) {
    for (const double drift : {0.0, 1e-5, 1e-4, 1e-3, 1e-2}) {
      const Case each{weights(kLargest, width, drift), width, drift == 0 ? Bytes() : weights(kLargest, width)};
      const CodedChunk coded = encode({each})[0];
      const double share = static_cast<double>(coded.bytes.size()) / kLargest;
      const double entropy = plane_entropy(each.chunk, width, coded.coding == Coding::delta ? each.base : Bytes());
      EXPECT_LT(share, entropy + 0.03) << "width " << width << ", drift " << drift;
      EXPECT_TRUE(width != 2 || share < 0.70) << share;
    }
  }
}

TEST_P(Planes, TakesADeltaOnlyWhereItIsAQuarterSmaller) {
  const Bytes base = weights(kLargest, 2);
  const std::vector<CodedChunk> coded = encode({{weights(kLargest, 2, 0.01), 2, base},
                                                {weights(kLargest, 2, 0.3), 2, base},
                                                {Bytes(kLargest), 2, base},
                                                {random_bytes(kLargest), 2, base}});
  EXPECT_EQ(coded[0].coding, Coding::delta);
  EXPECT_EQ(coded[1].coding, Coding::alone);
  EXPECT_EQ(coded[2].bytes.size(), planes::header_size(2) + 2);
  EXPECT_EQ(coded[3].coding, Coding::raw);
}

// The sanitizers and the strict device are what see a stray access.
TEST_P(Planes, IsSafeOnDamagedInput) {
  std::mt19937_64 random(3);
  int wrong = 0;
  for (int round = 0; round < 300; ++round) {
    const Case each = random_case(4096 + random_size(kLargest, random), 1 << random() % 4, random);
    CodedChunk coded = encode({each})[0];
    if (coded.coding == Coding::raw) continue;
    for (std::uint64_t hits = 1 + random() % 3; hits > 0; --hits) {
      coded.bytes[random_size(coded.bytes.size() - 1, random)] = static_cast<std::byte>(random() % 2 * random());
    }
    if (round % 4 == 0) coded.bytes.resize(1 + random_size(coded.bytes.size() - 1, random));
    const Bytes decoded = decode(coded, each, round % 2);
    wrong += decoded != each.chunk ? 1 : 0;
    const auto strictly =
        reference::decode_planes(coded.bytes, each.chunk.size(), coded.coding == Coding::delta ? each.base : Bytes());
    EXPECT_TRUE(!strictly || *strictly == decoded) << "round " << round;
  }
  EXPECT_GT(wrong, 100);
}

TEST(HostPlanes, DoNotDependOnTheRoundingMode) {
  const Bytes chunk = weights(kLargest, 2);
  for (const int mode : {FE_DOWNWARD, FE_UPWARD}) {
    Bytes stored(kLargest);
    std::fesetround(mode);
    stored.resize(planes::encode(chunk, 2, nullptr, stored.data()).size);
    std::fesetround(FE_TONEAREST);
    EXPECT_TRUE(stored == reference::encode_planes(chunk, 2).bytes);
  }
}

HEADRACE_TEST_ON_EVERY_DEVICE(Planes);

}  // namespace
}  // namespace headrace::test
