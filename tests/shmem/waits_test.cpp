#include <limits>
#include <thread>

#include "base/sizes.hpp"
#include "shmem/arrays.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;

TEST_ON_EACH_HEAP(Waits);

TEST_P(Waits, TestsCompareAsTheTypeDoes) {
  for_types<short, unsigned short, int, unsigned, long, unsigned long>([&]<class T>(T) {
    const std::vector<T> values{0, 1, T(-1), std::numeric_limits<T>::min(), std::numeric_limits<T>::max() / 2 + 1};
    const Array array(heap, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (const T b : values) {
        const T a = values[i];
        std::vector<int> answers;
        for (const int how : {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE}) {
          answers.push_back(shmem_test(array.data() + i, how, b));
        }
        ASSERT_EQ(answers, (std::vector<int>{a == b, a != b, (a > b), a >= b, a < b, a <= b})) << a << " and " << b;
      }
    }
  });
}

TEST_P(Waits, TestsOfSetsLeaveOutWhatTheStatusExcludes) {
  const Array<int> array(heap, {5, 0, 5, 7});
  int* words = array.data();
  const std::array second_out{0, 1, 0, 0};
  const std::array all_out{1, 1, 1, 1};
  const std::array each{4, 0, 4, 4};
  std::array<std::size_t, 4> indices{};
  EXPECT_EQ(shmem_test_all(words, 4, nullptr, SHMEM_CMP_GT, 0), 0);
  EXPECT_EQ(shmem_test_all(words, 4, second_out.data(), SHMEM_CMP_GT, 0), 1);
  EXPECT_EQ(shmem_test_all_vector(words, 4, nullptr, SHMEM_CMP_GE, each.data()), 1);
  EXPECT_EQ(shmem_test_any(words, 4, nullptr, SHMEM_CMP_EQ, 7), 3U);
  EXPECT_EQ(shmem_test_any_vector(words, 4, nullptr, SHMEM_CMP_EQ, each.data()), 1U);
  EXPECT_EQ(shmem_test_any_vector(words, 4, second_out.data(), SHMEM_CMP_EQ, each.data()), SIZE_MAX);
  EXPECT_EQ(shmem_test_some(words, 4, indices.data(), nullptr, SHMEM_CMP_EQ, 5), 2U);
  EXPECT_EQ(indices[1], 2U);
  EXPECT_EQ(shmem_test_some_vector(words, 4, indices.data(), nullptr, SHMEM_CMP_GT, each.data()), 3U);
  // An empty set holds up nobody.
  shmem_wait_until_all(words, 4, all_out.data(), SHMEM_CMP_EQ, 1);
  EXPECT_EQ(shmem_wait_until_any(words, 4, all_out.data(), SHMEM_CMP_EQ, 1), SIZE_MAX);
  EXPECT_EQ(shmem_wait_until_some(words, 0, indices.data(), nullptr, SHMEM_CMP_EQ, 1), 0U);
}

TEST_P(Waits, EachWaitLastsUntilItsWordsAreWritten) {
  const std::vector<long> ones(2, 1);
  std::array<std::size_t, 2> indices{};
  const std::vector<std::function<void(long*)>> waits{
      [&](long* words) { shmem_wait_until(words + 1, SHMEM_CMP_EQ, 1L); },
      [&](long* words) { shmem_long_wait(words + 1, 0); },
      [&](long* words) { shmem_wait_until_all(words, 2, nullptr, SHMEM_CMP_GT, 0L); },
      [&](long* words) { shmem_wait_until_all_vector(words, 2, nullptr, SHMEM_CMP_GE, ones.data()); },
      [&](long* words) { EXPECT_EQ(shmem_wait_until_any(words, 2, nullptr, SHMEM_CMP_EQ, 1L), 1U); },
      [&](long* words) { EXPECT_EQ(shmem_wait_until_any_vector(words, 2, nullptr, SHMEM_CMP_EQ, ones.data()), 1U); },
      [&](long* words) { EXPECT_EQ(shmem_wait_until_some(words, 2, indices.data(), nullptr, SHMEM_CMP_EQ, 1L), 1U); },
      [&](long* words) {
        EXPECT_EQ(shmem_wait_until_some_vector(words, 2, indices.data(), nullptr, SHMEM_CMP_EQ, ones.data()), 1U);
      }};
  for (const auto& wait : waits) {
    const Array<long> array(heap, {2, 0});
    std::thread writer([&] {
      std::this_thread::sleep_for(5ms);
      shmem_atomic_set(array.data() + 1, 1L, next);
    });
    wait(array.data());
    EXPECT_EQ(array.read()[1], 1);
    writer.join();
  }
}

// The target learns that they have finished from its own memory, which it reads without the library.
TEST_P(Waits, PutGetAndFetchAddFinishWhileTheTargetSleeps) {
  const Bytes contents = random_bytes(3 * kMiB);
  const Array data(heap, Bytes(contents.size()));
  const Array<long> counter(heap, {0});
  const Array<long> finished(Space::host_heap, {0});
  const int sleeper = pes - 1;
  if (me == 0) {
    std::this_thread::sleep_for(20ms);
    Bytes back(contents.size());
    shmem_putmem(data.data(), contents.data(), contents.size(), sleeper);
    shmem_quiet();
    shmem_getmem(back.data(), data.data(), back.size(), sleeper);
    EXPECT_TRUE(back == contents);
    EXPECT_EQ(shmem_atomic_fetch_add(counter.data(), 5L, sleeper), 0);
    shmem_atomic_set(finished.data(), 1L, sleeper);
  }
  if (me == sleeper) {
    while (__atomic_load_n(finished.data(), __ATOMIC_ACQUIRE) == 0) std::this_thread::sleep_for(10ms);
    EXPECT_TRUE(data.holds(contents));
    EXPECT_EQ(counter.read()[0], 5);
  }
}

}  // namespace
}  // namespace headrace::test
