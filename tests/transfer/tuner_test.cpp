#include "transfer/tuning/tuner.hpp"

#include <algorithm>
#include <bit>

#include "transfer/file_fixture.hpp"
#include "transfer/tuning/planner.hpp"

namespace headrace::test {
namespace {

using transfer::Choice;
using transfer::Operation;
using transfer::Tuner;

const std::vector<Choice> kChoices{{Route::pinned, kMiB}, {Route::pipelined, kMiB}, {Route::pipelined, 64 * kKiB}};

// Runs transfers on a simulated machine where `fastest` takes a fifth less time, and one in ten is held up. Gives the
// share that took `fastest`.
double run(Tuner& tuner, std::size_t fastest, int count, std::mt19937_64& random, std::uint64_t size = 3 * kMiB) {
  int hits = 0;
  for (int i = 0; i < count; ++i) {
    const Choice choice = tuner.choose(Operation::read, size, kChoices, true);
    hits += choice == kChoices[fastest] ? 1 : 0;
    const double seconds = (choice == kChoices[fastest] ? 0.8 : 1) * (random() % 10 == 0 ? 5 : 1);
    tuner.record({Operation::read, size, choice.route, choice.piece}, std::chrono::duration<double>(seconds));
  }
  return static_cast<double>(hits) / count;
}

TEST(Tuning, FindsTheFastestThroughNoiseAndFollowsAChange) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    std::mt19937_64 random(seed);
    Tuner tuner("simulated");
    for (const std::size_t fastest : {seed % 3, (seed + 1) % 3}) {
      run(tuner, fastest, 300, random);
      EXPECT_GT(run(tuner, fastest, 2000, random), 0.9) << seed;
    }
  }
}

TEST(Tuning, TransfersQueuedBeforeAnyHasEndedTryEachChoiceOnlyAFewTimes) {
  Tuner tuner("simulated");
  int experiments = 0;
  for (int i = 0; i < 30; ++i) {
    experiments += tuner.choose(Operation::read, kMiB, kChoices, true) == kChoices[0] ? 0 : 1;
  }
  EXPECT_EQ(experiments, 2 * Tuner::kTrials);
}

TEST(Tuning, IsRememberedForItsOwnDeviceAndSize) {
  const TempFolder folder;
  const ScopedVariable variable("HEADRACE_TUNING", folder / "new" / "tuning");
  std::mt19937_64 random(3);
  Tuner first("a GPU, 3 threads");
  run(first, 2, 9, random);
  const std::vector<TunedChoice> listed = list_tuning();
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(std::tie(listed[0].device, listed[0].operation, listed[0].size_bytes, listed[0].bytes_per_second),
            std::tuple("a GPU, 3 threads", "read", 4 * kMiB, 3 * kMiB * 5 / 4));

  EXPECT_EQ(Tuner("a GPU, 3 threads").choose(Operation::read, 4 * kMiB, kChoices, true), kChoices[2]);
  EXPECT_EQ(Tuner("a GPU, 3 threads").choose(Operation::read, 2 * kMiB, kChoices, true), kChoices[0]);
  EXPECT_EQ(Tuner("another GPU").choose(Operation::read, 4 * kMiB, kChoices, true), kChoices[0]);
}

TEST(Tuning, AFileThatIsNotOursIsNeitherBelievedNorReplaced) {
  const TempFolder folder;
  const ScopedVariable variable("HEADRACE_TUNING", folder / "notes");
  const Bytes notes = joined({bytes_of("read 1 2 3\n"), random_bytes(1000)});
  put_file(folder / "notes", notes);
  std::mt19937_64 random(3);
  Tuner tuner("simulated");
  run(tuner, 1, 20, random);
  EXPECT_TRUE(list_tuning().empty());
  EXPECT_EQ(get_file(folder / "notes"), notes);
}

TEST(Tuning, EveryPlanKeepsToWhatThePumpsAssume) {
  std::mt19937_64 random(1);
  Tuner tuner("simulated");
  for (int trial = 0; trial < 20000; ++trial) {
    const transfer::Need need{.operation = static_cast<Operation>(random() % 4),
                              .size = 1 + random_size(8 * kGiB, random),
                              .reach = static_cast<transfer::Reach>(random() % 4),
                              .direct_io = random() % 4 == 0,
                              .ipc = random() % 4 == 0,
                              .alone = false,
                              .most_window = random_size(64 * kMiB, random),
                              .threads = static_cast<unsigned>(1 + random() % 16)};
    const TransferOptions options{std::array{Route::automatic, Route::pinned, Route::pipelined}[random() % 3],
                                  random() % 2 == 0 ? 0 : 4 * kKiB << random() % 13};
    const transfer::Plan plan = make_plan(need, options, tuner);
    ASSERT_TRUE(std::has_single_bit(plan.piece) && plan.piece >= 4 * kKiB && plan.piece <= 16 * kMiB) << trial;
    ASSERT_TRUE(plan.rounds >= 1 && plan.rounds <= 32) << trial;
    if (plan.route == Route::pipelined) {
      ASSERT_TRUE(std::has_single_bit(plan.window) && plan.window >= 2 * plan.piece) << trial;
      ASSERT_LE(plan.window, std::max(need.most_window, 2 * plan.piece)) << trial;
    } else {
      ASSERT_EQ(plan.window, plan.route == Route::pinned ? need.size : 0) << trial;
    }
  }
}

class TunedTransfer : public FileFixture {};
HEADRACE_TEST_ON_EVERY_DEVICE(TunedTransfer);

TEST_P(TunedTransfer, RealTransfersAreMeasuredAndTheWinnerIsListed) {
  const ScopedVariable variable("HEADRACE_TUNING", folder_ / "tuning");
  std::vector<Choice> tried;
  {
    const Stream own(open({.threads = 3}));
    const Buffer buffer(own.device(), kMiB);
    for (int i = 0; i < 30; ++i) {
      const TransferReport report = read_async(input_, 0, buffer.span(), own).wait();
      tried.push_back({report.route, report.piece_bytes});
    }
  }
  const std::vector<TunedChoice> listed = list_tuning();
  ASSERT_EQ(listed.size(), 1);
  EXPECT_NE(tried[0], tried[Tuner::kTrials]);
  EXPECT_GE(std::count(tried.begin(), tried.end(), Choice{listed[0].route, listed[0].piece_bytes}), Tuner::kTrials);
}

TEST_P(TunedTransfer, TheEnvironmentOverridesTheTunerAndTheCallOverridesBoth) {
  const Buffer buffer(device(), kMiB);
  const auto taken = [&](const TransferOptions& options) {
    const TransferReport report = read_async(input_, 0, buffer.span(), stream(), options).wait();
    return Choice{report.route, report.piece_bytes};
  };
  const ScopedVariable route("HEADRACE_ROUTE", "Pipelined");
  const ScopedVariable piece("HEADRACE_PIECE", "8k");
  EXPECT_EQ(taken({}), (Choice{Route::pipelined, 8 * kKiB}));
  EXPECT_EQ(taken({Route::pinned, 32 * kKiB}), (Choice{Route::pinned, 32 * kKiB}));
  for (const char* name : {"HEADRACE_ROUTE", "HEADRACE_PIECE"}) {
    const ScopedVariable wrong(name, "fast");
    EXPECT_EQ(failure_of([&] { taken({}); }), Errc::invalid_argument);
  }
}

}  // namespace
}  // namespace headrace::test
