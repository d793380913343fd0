#include <algorithm>
#include <numeric>
#include <thread>

#include "shmem/arrays.hpp"

namespace headrace::test {
namespace {

TEST_ON_EACH_HEAP(Atomics);

// Each gives the word between two others, which it must leave alone.
TEST_P(Atomics, ExchangesAndCountsGiveTheOldValue) {
  for_types<int, unsigned long>([&]<class T>(T) {
    const Array<T> array(heap, {7, 5, 7});
    T* word = array.data() + 1;
    std::vector<T> seen{shmem_atomic_fetch(word, next),
                        shmem_atomic_swap(word, T{10}, next),
                        shmem_atomic_fetch_inc(word, next),
                        shmem_atomic_fetch_add(word, T(-13), next),
                        shmem_atomic_compare_swap(word, T{0}, T{1}, next),
                        shmem_atomic_compare_swap(word, T(-2), T{20}, next)};
    shmem_atomic_inc(word, next);
    shmem_atomic_add(SHMEM_CTX_DEFAULT, word, T{4}, next);
    shmem_quiet();
    seen.push_back(shmem_atomic_fetch(word, next));
    shmem_atomic_set(word, T(-1), next);
    shmem_barrier_all();
    EXPECT_EQ(seen, (std::vector<T>{5, 5, 10, 11, T(-2), T(-2), 25}));
    EXPECT_EQ(array.read(), (std::vector<T>{7, T(-1), 7}));
  });
}

TEST_P(Atomics, MasksGiveTheOldValue) {
  for_types<std::int32_t, unsigned long long>([&]<class T>(T) {
    const Array<T> array(heap, {7, 0b1100, 7});
    T* word = array.data() + 1;
    const std::vector<T> seen{shmem_atomic_fetch_and(word, T{0b0110}, next),
                              shmem_atomic_fetch_or(word, T{0b0101}, next),
                              shmem_atomic_fetch_xor(word, T{0b0011}, next)};
    shmem_atomic_or(word, T{0b11010}, next);
    shmem_fence();
    shmem_atomic_and(word, T{0b10111}, next);
    shmem_fence();
    shmem_atomic_xor(word, T{0b00011}, next);
    shmem_barrier_all();
    EXPECT_EQ(seen, (std::vector<T>{0b1100, 0b0100, 0b0101}));
    EXPECT_EQ(array.read(), (std::vector<T>{7, 0b10101, 7}));
  });
}

TEST_P(Atomics, RealNumbersKeepTheirBits) {
  for_types<float, double>([&]<class T>(T) {
    const Array<T> array(heap, {-1.5});
    EXPECT_EQ(shmem_atomic_swap(array.data(), T{0.1}, next), -1.5);
    EXPECT_EQ(shmem_atomic_fetch(array.data(), next), T{0.1});
  });
}

TEST_P(Atomics, DeferredFormsFillAnyKindOfMemory) {
  for (const Space local : kSpaces) {
    for_types<unsigned, unsigned long>([&]<class T>(T) {
      const Array<T> words(heap, {11, 12, 13, 14, 15, 16, 17, 18});
      const Array fetched(local, std::vector<T>(9, 99));
      T* word = words.data();
      T* into = fetched.data();
      shmem_atomic_fetch_nbi(into, word, next);
      shmem_atomic_swap_nbi(into + 1, word + 1, T{1}, next);
      shmem_atomic_compare_swap_nbi(into + 2, word + 2, T{13}, T{2}, next);
      shmem_atomic_fetch_inc_nbi(into + 3, word + 3, next);
      shmem_atomic_fetch_add_nbi(into + 4, word + 4, T{5}, next);
      shmem_atomic_fetch_and_nbi(into + 5, word + 5, T{15}, next);
      shmem_atomic_fetch_or_nbi(into + 6, word + 6, T{3}, next);
      shmem_atomic_fetch_xor_nbi(into + 7, word + 7, T{3}, next);
      shmem_quiet();
      EXPECT_EQ(fetched.read(), (std::vector<T>{11, 12, 13, 14, 15, 16, 17, 18, 99})) << local;
      shmem_barrier_all();
      EXPECT_EQ(words.read(), (std::vector<T>{11, 1, 2, 15, 20, 0, 19, 17}));
    });
  }
}

// The counter's own PE takes part, so even a job that otherwise uses the network alone takes both paths at once.
TEST_P(Atomics, ACounterThatEveryThreadOfEveryPeHammersGivesEachNumberOnce) {
  constexpr long kEach = 200;
  const Array<long> counter(heap, {0});
  std::vector<long> drawn(2 * kEach);
  const auto draw = [&](long* into) {
    for (long i = 0; i < kEach; ++i) {
      into[i] = shmem_atomic_fetch_inc(counter.data(), 0);
      // Lets the slower path in between.
      if (me == 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  };
  std::thread second(draw, drawn.data() + kEach);
  draw(drawn.data());
  second.join();

  std::vector<long> expected(drawn.size() * pes);
  const Array own(Space::host_heap, drawn);
  const Array all(Space::host_heap, expected);
  shmem_fcollect(SHMEM_TEAM_WORLD, all.data(), own.data(), drawn.size());
  drawn = all.read();
  std::sort(drawn.begin(), drawn.end());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(drawn, expected);
}

TEST_P(Atomics, ALockGuardsPlainPutsAndGets) {
  constexpr int kEach = 20;
  const Array<long> lock(heap, {0});
  const Array<int> count(heap, {0});
  for (int i = 0; i < kEach; ++i) {
    if (i % 4 != 0 || shmem_test_lock(lock.data()) != 0) shmem_set_lock(lock.data());
    shmem_p(count.data(), shmem_g(count.data(), 0) + 1, 0);
    shmem_clear_lock(lock.data());
  }
  shmem_barrier_all();
  EXPECT_EQ(shmem_g(count.data(), 0), kEach * pes);
  EXPECT_EQ(lock.read()[0], 0);

  shmem_barrier_all();
  if (me == 0) shmem_set_lock(lock.data());
  shmem_barrier_all();
  EXPECT_EQ(shmem_test_lock(lock.data()), 1);
  shmem_barrier_all();
  if (me == 0) shmem_clear_lock(lock.data());
}

TEST_P(Atomics, TheDeprecatedNamesDoTheSame) {
  const Array<long> array(heap, {1});
  long* word = array.data();
  const std::vector seen{shmem_long_fadd(word, 2, next), shmem_long_finc(word, next),
                         shmem_long_cswap(word, 4, 8, next), shmem_long_swap(word, 16, next),
                         shmem_long_fetch(word, next)};
  shmem_long_set(word, 30, next);
  shmem_fence();
  shmem_long_add(word, 1, next);
  shmem_long_inc(word, next);
  shmem_barrier_all();
  EXPECT_EQ(seen, (std::vector<long>{1, 3, 4, 8, 16}));
  EXPECT_EQ(array.read()[0], 32);
}

}  // namespace
}  // namespace headrace::test
