#include <cstring>
#include <map>
#include <random>

#include "base/sizes.hpp"
#include "shmem/arrays.hpp"
#include "shmem/job/settings.hpp"
#include "shmem/memory/allocator.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

constexpr std::size_t kHeapBytes = 512 * kMiB;

TEST(Heaps, AllOfEachCanBeUsedAndOneByteMoreGivesNullOnEveryPe) {
  for (const long hints : {0L, SHMEMX_MALLOC_DEVICE}) {
    EXPECT_EQ(shmem_malloc_with_hints(kHeapBytes + 1, hints), nullptr);
    EXPECT_EQ(shmem_malloc_with_hints(SIZE_MAX, hints), nullptr);
    EXPECT_EQ(shmem_malloc_with_hints(0, hints), nullptr);
    auto* all = static_cast<char*>(shmem_malloc_with_hints(kHeapBytes, hints));
    ASSERT_NE(all, nullptr);
    EXPECT_EQ(shmem_malloc_with_hints(1, hints), nullptr);
    shmem_p(all + kHeapBytes - 1, 'x', (shmem_my_pe() + 1) % shmem_n_pes());
    shmem_barrier_all();
    EXPECT_EQ(shmem_g(all + kHeapBytes - 1, shmem_my_pe()), 'x');
    shmem_free(all);
  }
  EXPECT_EQ(shmem_calloc(SIZE_MAX / 2 + 2, 2), nullptr);
}

TEST(Heaps, ABlockKeepsItsContentsAndItsHeapAsItGrowsMovesOrFailsTo) {
  const Bytes contents = random_bytes(100'000, shmem_my_pe());
  for (const long hints : {0L, SHMEMX_MALLOC_DEVICE}) {
    void* block = shmem_malloc_with_hints(contents.size(), hints);
    machine().copy(block, contents.data(), contents.size());
    EXPECT_EQ(shmem_realloc(block, 2 * contents.size()), block);
    auto* in_the_way = static_cast<char*>(shmem_malloc_with_hints(1, hints));
    EXPECT_EQ(shmem_realloc(block, kHeapBytes), nullptr);
    block = shmem_realloc(block, kMiB);
    EXPECT_TRUE(block > in_the_way && block <= in_the_way + 256);
    Bytes back(contents.size());
    machine().copy(back.data(), block, back.size());
    EXPECT_TRUE(back == contents);
    EXPECT_EQ(shmem_realloc(block, 0), nullptr);
    shmem_free(in_the_way);
  }
}

TEST(Heaps, BlocksAreClearedAndAlignedAsAsked) {
  shmem_free(std::memset(shmem_malloc(1000), 1, 1000));
  auto* zeros = static_cast<char*>(shmem_calloc(10, 100));
  EXPECT_EQ(std::count(zeros, zeros + 1000, 0), 1000);
  void* aligned = shmem_align(64 * kMiB, 1);
  ASSERT_NE(aligned, nullptr);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(aligned) % (64 * kMiB), 0U);
  shmem_free(aligned);
  shmem_free(zeros);
}

// The model is a flag for each grain.
TEST(Allocator, RefusesOnlyWhatFitsNowhereAndNeverOverlaps) {
  constexpr std::uint64_t kGrain = 4;
  std::mt19937_64 random(4);
  std::vector<bool> used(256);
  shmem::Allocator allocator(used.size() * kGrain, kGrain);
  std::map<std::uint64_t, std::uint64_t> blocks;
  const auto is_free = [&](std::uint64_t offset, std::uint64_t size) {
    const std::uint64_t end = divide_up(offset + size, kGrain);
    return end <= used.size() && std::count(used.begin() + offset / kGrain, used.begin() + end, true) == 0;
  };
  const auto mark = [&](std::uint64_t offset, bool value) {
    std::fill_n(used.begin() + offset / kGrain, divide_up(blocks[offset], kGrain), value);
  };
  for (int step = 0; step < 5000; ++step) {
    const std::uint64_t size = 1 + random_size(400, random);
    if (blocks.empty() || random() % 2 == 0) {
      const std::uint64_t alignment = std::uint64_t{1} << random() % 8;
      bool fits = false;
      for (std::uint64_t at = 0; at < used.size() * kGrain; at += std::max(alignment, kGrain))
        fits |= is_free(at, size);
      const auto offset = allocator.allocate(size, alignment);
      ASSERT_EQ(offset.has_value(), fits);
      if (!offset) continue;
      ASSERT_TRUE(*offset % alignment == 0 && is_free(*offset, size));
      blocks[*offset] = size;
      mark(*offset, true);
      continue;
    }
    const std::uint64_t offset = std::next(blocks.begin(), random() % blocks.size())->first;
    ASSERT_EQ(allocator.size_of(offset), round_up(blocks[offset], kGrain));
    mark(offset, false);
    if (random() % 4 == 0) {
      ASSERT_EQ(allocator.resize(offset, size), is_free(offset, size));
      if (is_free(offset, size)) blocks[offset] = size;
      mark(offset, true);
    } else {
      allocator.release(offset);
      blocks.erase(offset);
    }
  }
}

TEST(HeapSizes, FollowTheSpecification) {
  for (const auto& [text, size] : std::map<std::string, std::uint64_t>{{"20m", 20971520},
                                                                       {"3.1M", 3250586},
                                                                       {".5m", 524288},
                                                                       {"20kk", 20480},
                                                                       {"1GiB", 1 << 30},
                                                                       {"0", 0},
                                                                       {"7", 7}}) {
    EXPECT_EQ(shmem::parse_heap_size(text), size) << text;
  }
  for (const char* text : {"", "m", "-1", "1x", "nan", "inf", "1e30", "65t", "1,5g"}) {
    EXPECT_EQ(shmem::parse_heap_size(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace headrace::test
