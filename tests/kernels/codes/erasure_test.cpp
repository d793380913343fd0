#include "headrace/erasure.hpp"

#include <isa-l/erasure_code.h>

#include <bit>
#include <numeric>

#include "kernels/codes/placed.hpp"
#include "kernels/codes/reference/codes.hpp"
#include "kernels/codes/staging.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

std::vector<Bytes> random_stripes(unsigned count, std::size_t size) {
  std::vector<Bytes> stripes(count);
  for (unsigned i = 0; i < count; ++i) stripes[i] = random_bytes(size, size * 1000 + i);
  return stripes;
}

// Those of data, then ISA-L's parity for them.
std::vector<Bytes> with_isal_parity(std::vector<Bytes> stripes, int parity) {
  const auto data = static_cast<int>(stripes.size());
  const std::size_t size = stripes[0].size();
  stripes.resize(data + parity, Bytes(size));
  std::vector<std::uint8_t> matrix((data + parity) * data);
  std::vector<std::uint8_t> tables(32 * data * parity);
  std::vector<std::uint8_t*> addresses(stripes.size());
  for (std::size_t i = 0; i < stripes.size(); ++i) addresses[i] = reinterpret_cast<std::uint8_t*>(stripes[i].data());
  gf_gen_cauchy1_matrix(matrix.data(), data + parity, data);
  ec_init_tables(data, parity, &matrix[data * data], tables.data());
  ec_encode_data(static_cast<int>(size), data, parity, tables.data(), addresses.data(), &addresses[data]);
  return stripes;
}

TEST(ErasureReference, EqualsIsal) {
  for (const auto& [data, parity] : {std::pair(1, 1), {10, 4}, {3, 9}, {255, 1}, {1, 255}, {128, 128}}) {
    const std::vector<Bytes> stripes = random_stripes(data, 300);
    const std::vector<Bytes> all = with_isal_parity(stripes, parity);
    EXPECT_TRUE(reference::parity_stripes(stripes, parity) == std::vector(all.begin() + data, all.end()))
        << data << '+' << parity;
  }
}

class ErasureKernels : public DeviceTest {
 protected:
  struct Place {
    Memory memory = Memory::device;
    std::size_t skew = 0;
  };

  // Encodes, and then loses and rebuilds each set of stripes in turn.
  void expect_isal(unsigned data, unsigned parity, std::size_t size, const std::vector<std::vector<unsigned>>& losses,
                   const std::function<Place(unsigned)>& place_of) {
    SCOPED_TRACE(testing::Message() << data << '+' << parity << " stripes of " << size);
    const std::vector<Bytes> expected = with_isal_parity(random_stripes(data, size), static_cast<int>(parity));
    const Bytes rubbish = random_bytes(size, 1);
    std::vector<Placed> placed;
    std::vector<Span> stripes;
    for (unsigned i = 0; i < data + parity; ++i) {
      const Place place = place_of(i);
      stripes.push_back(
          placed.emplace_back(stream(), i < data ? expected[i] : rubbish, place.memory, place.skew).span());
    }
    const auto expect_all = [&](const std::string& after) {
      for (unsigned i = 0; i < data + parity; ++i) {
        ASSERT_TRUE(same_bytes(placed[i].read(), expected[i])) << "stripe " << i << " after " << after;
      }
    };
    ReedSolomon code(stream(), data, parity);
    code.encode(std::vector<ConstSpan>(stripes.begin(), stripes.begin() + data), std::span(stripes).subspan(data));
    expect_all("encoding");
    for (const std::vector<unsigned>& missing : losses) {
      // Not waited for: rebuilding must come after these.
      for (const unsigned index : missing) stream().copy(stripes[index], on_host(rubbish));
      code.rebuild(stripes, missing);
      expect_all("losing " + testing::PrintToString(missing));
    }
  }
};
HEADRACE_TEST_ON_EVERY_DEVICE(ErasureKernels);

TEST_P(ErasureKernels, SizesAroundEveryBoundary) {
  for (const std::size_t size : sizes_around({16, 32, 64, 80, 2048, 2064, 8192, 128 * kKiB})) {
    expect_isal(5, 3, size, {{4, 0, 6}}, [](unsigned) { return Place{}; });
    expect_isal(5, 3, size, {{1, 7}}, [size](unsigned i) { return Place{Memory::device, (size + 5 * i) % 16}; });
  }
}

TEST_P(ErasureKernels, EveryAlignmentOfBothSides) {
  for (std::size_t from = 0; from < 16; ++from) {
    for (std::size_t to = 0; to < 16; ++to) {
      expect_isal(2, 1, 4090 + from + to, {}, [=](unsigned i) { return Place{Memory::device, i < 2 ? from : to}; });
    }
  }
}

TEST_P(ErasureKernels, EveryLossThatTenAndFourSurvive) {
  std::vector<std::vector<unsigned>> losses;
  for (unsigned set = 0; set < 1 << 14; ++set) {
    if (std::popcount(set) > 4) continue;
    std::vector<unsigned>& missing = losses.emplace_back();
    for (unsigned rest = set; rest != 0; rest &= rest - 1) missing.push_back(std::countr_zero(rest));
  }
  ASSERT_EQ(losses.size(), 1 + 14 + 91 + 364 + 1001);
  expect_isal(10, 4, 100, losses, [](unsigned i) { return Place{Memory::device, i}; });
}

TEST_P(ErasureKernels, RandomCodesInDeviceAndHostMemory) {
  std::mt19937_64 random(1);
  std::vector<std::pair<unsigned, unsigned>> codes = {{1, 1}, {255, 1}, {1, 255}, {128, 128}, {252, 4}};
  while (codes.size() < 40) {
    const std::size_t data = 1 + random_size(40, random);
    codes.emplace_back(data, 1 + random() % 11);
  }
  for (const auto& [data, parity] : codes) {
    std::vector<unsigned> missing(data + parity);
    std::iota(missing.begin(), missing.end(), 0);
    std::shuffle(missing.begin(), missing.end(), random);
    missing.resize(parity);
    expect_isal(data, parity, 1 + random() % (600'000 / (data + parity)), {missing}, [&](unsigned) {
      return Place{random_memory(random), random() % 16};
    });
  }
}

TEST_P(ErasureKernels, MoreHostMemoryThanIsStagedAtOnce) {
  expect_isal(3, 2, kernels::Staging::kRoom / 3 + 5, {{0, 2}}, [](unsigned i) { return Place{Memory::host, i}; });
}

TEST_P(ErasureKernels, RefusesWhatCannotBe) {
  for (const auto& counts : {std::pair(0U, 1U), {1, 0}, {253, 4}, {~0U, 2}}) {
    EXPECT_TRUE(is_refused("at most 256", [&] { return ReedSolomon(stream(), counts.first, counts.second); }));
  }
  ReedSolomon code(stream(), 2, 2);
  const Buffer buffer(device(), 40);
  const auto at = [&](std::size_t offset, std::size_t size = 10) { return buffer.span().subspan(offset, size); };
  const auto encode = [&](const std::vector<ConstSpan>& data, const std::vector<Span>& parity) {
    return [&code, data, parity] { code.encode(data, parity); };
  };
  const auto rebuild = [&](const std::vector<Span>& stripes, const std::vector<unsigned>& missing) {
    return [&code, stripes, missing] { code.rebuild(stripes, missing); };
  };
  const std::vector<Span> stripes = {at(0), at(10), at(20), at(30)};
  EXPECT_TRUE(is_refused("takes 2+2", encode({at(0)}, {at(20), at(30)})));
  EXPECT_TRUE(is_refused("takes 2+2", encode({at(0), at(10)}, {at(20)})));
  EXPECT_TRUE(is_refused("must be equal", encode({at(0), at(10)}, {at(20), at(30, 9)})));
  EXPECT_TRUE(is_refused("overlaps stripe 1", encode({at(0), at(10)}, {at(19), at(30)})));
  EXPECT_TRUE(is_refused("takes 4", rebuild({at(0), at(10), at(20)}, {0})));
  EXPECT_TRUE(is_refused("at most 2", rebuild(stripes, {0, 1, 2})));
  EXPECT_TRUE(is_refused("0 to 3", rebuild(stripes, {4})));
  EXPECT_TRUE(is_refused("twice", rebuild(stripes, {1, 1})));
  EXPECT_TRUE(is_refused("overlaps stripe 3", rebuild({at(0), at(10), at(20), at(0)}, {0})));
}

}  // namespace
}  // namespace headrace::test
