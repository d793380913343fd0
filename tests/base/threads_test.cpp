#include "base/threads.hpp"

#include <atomic>
#include <future>

#include <gtest/gtest.h>

#include "base/recycler.hpp"
#include "base/shares.hpp"
#include "device/defaults.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

TEST(ThreadPool, WeightedSharesTakeEachItemOnceAndEndAsSoonAsTheyAreFull) {
  ThreadPool pool(3);
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::uint64_t> weights(random_size(50, random));
    for (std::uint64_t& weight : weights) weight = random_size(150, random);
    std::vector<int> visits(weights.size());
    in_weighted_shares(
        pool, weights.size(), 100, [&](std::size_t i) { return weights[i]; },
        [&](std::size_t first, std::size_t end) {
          std::uint64_t total = 0;
          for (std::size_t i = first; i < end; total += weights[i++]) {
            EXPECT_LT(total, 100);
            ++visits[i];
          }
          EXPECT_TRUE(total >= 100 || end == weights.size());
        });
    ASSERT_EQ(visits, std::vector(weights.size(), 1));
  }
}

TEST(ThreadPool, TheEnvironmentSetsOnlyTheDefaultSize) {
  const ScopedVariable five("HEADRACE_THREADS", "5");
  EXPECT_EQ(device::thread_count(0), 5);
  EXPECT_EQ(device::thread_count(3), 3);
  for (const char* text : {"0", "-1", "257", "4x", "many", "99999999999"}) {
    const ScopedVariable wrong("HEADRACE_THREADS", text);
    EXPECT_EQ(failure_of([] { Device::open("cpu"); }), Errc::invalid_argument) << text;
  }
}

TEST(ThreadPool, NestedLoopsVisitEachIndexOnce) {
  for (const unsigned threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<int>> visits(std::size_t{50} * 20);
    pool.parallel_for(50, [&](std::size_t i) { pool.parallel_for(20, [&](std::size_t j) { ++visits[i * 20 + j]; }); });
    for (const std::atomic<int>& count : visits) ASSERT_EQ(count, 1);
  }
}

TEST(ThreadPool, ALoopsFailureReachesTheCaller) {
  ThreadPool pool(4);
  const auto body = [](std::size_t i) {
    if (i == 60) throw Error(Errc::io, "sixty");
  };
  EXPECT_EQ(failure_of([&] { pool.parallel_for(100, body); }), Errc::io);
}

TEST(TaskGroup, TheFirstFailureSticksAndDropsLaterTasks) {
  ThreadPool pool(1);
  TaskGroup group(pool, 4);
  std::promise<void> go;
  bool ran = false;
  group.run([&] {
    go.get_future().wait();
    throw Error(Errc::no_space, "full");
  });
  group.run([&] { ran = true; });
  go.set_value();
  EXPECT_EQ(failure_of([&] { group.wait(); }), Errc::no_space);
  EXPECT_EQ(failure_of([&] { group.run([] {}); }), Errc::no_space);
  EXPECT_FALSE(ran);
}

TEST(TaskGroup, HoldsTheProducerBack) {
  ThreadPool pool(4);
  TaskGroup group(pool, 2);
  std::atomic<int> ended = 0;
  for (int started = 1; started <= 100; ++started) {
    group.run([&] { ++ended; });
    ASSERT_LE(started - ended, 2);
  }
  group.wait();
  EXPECT_EQ(ended, 100);
}

TEST(Recycler, LendsNoMoreThanItsLimitAndReuses) {
  int made = 0;
  Recycler<int> recycler(2, [&] { return std::make_unique<int>(++made); });
  std::shared_ptr<int> first = recycler.take();
  const std::shared_ptr<int> second = recycler.take();
  EXPECT_EQ(recycler.try_take(), nullptr);
  const std::jthread giver([held = std::move(first)]() mutable { held.reset(); });
  EXPECT_EQ(*recycler.take(), 1);
}

}  // namespace
}  // namespace headrace::test
