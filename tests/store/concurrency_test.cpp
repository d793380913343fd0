// Stops one piece of work before each of its operations in turn, and runs others to their end meanwhile.

#include <atomic>
#include <thread>

#include "store/disk/process.hpp"
#include "store/snapshots/publish.hpp"
#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;
using Disk = std::shared_ptr<MemoryDisk>;
using Action = std::function<void(const Disk&)>;

class Concurrency : public StoreTest {
 protected:
  // `check` gets the disk and how the stopped work ended.
  void interleave(const Action& stopped, const Action& meanwhile,
                  const std::function<void(const Disk&, std::optional<Errc>)>& check) {
    for (int stop = 0; !HasFailure(); ++stop) {
      const Disk disk = disk_->copy();
      std::mutex mutex;
      int count = 0;
      std::string where;
      const Disk stopping = disk->handle([&](const MemoryDisk::Operation& operation) {
        const std::lock_guard lock(mutex);
        if (count++ != stop) return;
        where = operation.name + ' ' + operation.path;
        EXPECT_EQ(failure_of([&] { meanwhile(disk); }), std::nullopt) << where;
      });
      const std::optional<Errc> failure = failure_of([&] { stopped(stopping); });
      if (count <= stop) return;
      SCOPED_TRACE("stopped before " + where);
      check(disk, failure);
    }
  }

  void expect_state(const Disk& disk, const Trees& expected) {
    EXPECT_EQ(state_of(disk), expected);
    EXPECT_EQ(open(disk).gc().pending_bytes, 0);
    EXPECT_EQ(state_of(disk), expected);
  }

  static void forget_and_gc(const Disk& disk, const std::string& name) {
    open(disk).forget({name});
    open(disk).gc();
    open(disk).gc();
  }
};

TEST_F(Concurrency, ASaveKeepsWhatItReusesFromAParentThatIsCollected) {
  save(disk_, 'a', "old");
  interleave([&](const Disk& disk) { save(disk, 'a', "new"); }, [&](const Disk& disk) { forget_and_gc(disk, "old"); },
             [&](const Disk& disk, std::optional<Errc> failure) {
               EXPECT_EQ(failure, std::nullopt);
               expect_state(disk, {{"new", 'a'}});
             });
}

TEST_F(Concurrency, ASaveThatSleepsPastItsLeaseFailsCleanly) {
  save(disk_, 'a', "old");
  int lost = 0;
  const auto oversleep = [&](const Disk& disk) {
    disk->pass_time(1h);
    forget_and_gc(disk, "old");
  };
  interleave([&](const Disk& disk) { save(disk, 'c', "new"); }, oversleep,
             [&](const Disk& disk, std::optional<Errc> failure) {
               EXPECT_EQ(failure.value_or(Errc::lease_lost), Errc::lease_lost);
               lost += failure ? 1 : 0;
               expect_state(disk, failure ? Trees{} : Trees{{"new", 'c'}});
             });
  EXPECT_GT(lost, 10);
}

TEST_F(Concurrency, AGcSparesWhatASaveBringsBackToLife) {
  save(disk_, 'a', "old");
  save(disk_, 'b', "kept");
  open(disk_).forget({"old"});
  interleave([&](const Disk& disk) { open(disk).gc(); }, [&](const Disk& disk) { save(disk, 'c', "new"); },
             [&](const Disk& disk, std::optional<Errc> failure) {
               EXPECT_EQ(failure, std::nullopt);
               expect_state(disk, {{"kept", 'b'}, {"new", 'c'}});
             });
}

TEST_F(Concurrency, AGcThatSleepsPastItsLeaseDeletesNothingOnWaking) {
  save(disk_, 'a', "old");
  save(disk_, 'b', "kept");
  open(disk_).forget({"old"});
  const auto oversleep = [&](const Disk& disk) {
    save(disk, 'c', "new");
    disk->pass_time(1h);
    EXPECT_FALSE(open(disk).gc().busy);
    save(disk, 'a', "newer");
  };
  interleave([&](const Disk& disk) { open(disk).gc(); }, oversleep,
             [&](const Disk& disk, std::optional<Errc> failure) {
               EXPECT_EQ(failure.value_or(Errc::lease_lost), Errc::lease_lost);
               expect_state(disk, {{"kept", 'b'}, {"new", 'c'}, {"newer", 'a'}});
             });
}

TEST_F(Concurrency, ASecondGcStepsBack) {
  save(disk_, 'a', "old");
  open(disk_).forget({"old"});
  std::optional<GcReport> second;
  const GcReport first = open(disk_->handle([&](const MemoryDisk::Operation& operation) {
                           if (operation.name == "rename" && !second) second = open(disk_).gc();
                         })).gc();
  EXPECT_TRUE(second->busy);
  EXPECT_GT(first.freed_bytes, 140'000);
}

TEST_F(Concurrency, OfTwoSavesOfOneNameInANewStoreExactlyOneWins) {
  std::optional<Errc> other;
  interleave([&](const Disk& disk) { save(disk, 'a', "one"); },
             [&](const Disk& disk) { other = failure_of([&] { save(disk, 'b', "one"); }); },
             [&](const Disk& disk, std::optional<Errc> failure) {
               ASSERT_NE(failure.has_value(), other.has_value());
               EXPECT_EQ(failure ? failure : other, Errc::already_exists);
               expect_state(disk, {{"one", failure ? 'b' : 'a'}});
             });
}

TEST_F(Concurrency, AReplacementOutlivesTheForgettingOfWhatItReplaces) {
  save(disk_, 'a', "one");
  char seen = 0;
  const auto forget = [&](const Disk& disk) {
    seen = restored_tree(disk, "one");
    forget_and_gc(disk, "one");
  };
  interleave([&](const Disk& disk) { save(disk, 'b', "one", true); }, forget,
             [&](const Disk& disk, std::optional<Errc> failure) {
               EXPECT_EQ(failure, std::nullopt);
               expect_state(disk, seen == 'a' ? Trees{{"one", 'b'}} : Trees{});
             });
}

TEST_F(Concurrency, ALateForgettingSparesANewSnapshotOfTheSameName) {
  save(disk_, 'a', "one");
  save(disk_, 'a', "one", true);
  const store::Version chosen = store::find_snapshot(*disk_, "one").version;
  open(disk_).forget({"one"});
  EXPECT_LT(save(disk_, 'b', "one").snapshot.sequence, chosen.sequence);
  store::forget_versions(*disk_, {chosen});
  expect_state(disk_, {{"one", 'b'}});
}

TEST_F(Concurrency, ReadersFollowChunksThatAGcMoves) {
  save(disk_, 'a', "old");
  save(disk_, 'b', "kept");
  const auto read = [&](const Disk& disk) {
    EXPECT_EQ(restored_tree(disk, "kept"), 'b');
    EXPECT_TRUE(open(disk).verify().sound());
  };
  interleave(
      read, [&](const Disk& disk) { forget_and_gc(disk, "old"); },
      [](const Disk&, std::optional<Errc> failure) { EXPECT_EQ(failure, std::nullopt); });
}

TEST_F(Concurrency, AReaderOfAForgottenSnapshotReportsNoDamage) {
  save(disk_, 'a', "old");
  interleave(
      [&](const Disk& disk) { EXPECT_EQ(restored_tree(disk, "old"), 'a'); },
      [&](const Disk& disk) { forget_and_gc(disk, "old"); },
      [](const Disk&, std::optional<Errc> failure) { EXPECT_EQ(failure.value_or(Errc::not_found), Errc::not_found); });
}

class Crowd : public Concurrency, public testing::WithParamInterface<Protection> {};
TEST_EACH_PROTECTION(Crowd);

// The disk's clock leaps now and then, so that any of them may be taken for dead at any step.
TEST_P(Crowd, EightWritersWithReadersAndTwoGcsLoseNothing) {
  constexpr int kSteps = 5;
  open(disk_).init(GetParam());
  std::atomic<int> operations = 0;
  std::atomic<int> leaps_left = 12;
  const Disk disk = disk_->handle([&](const MemoryDisk::Operation& operation) {
    if (operation.writes && ++operations % 200 == 0 && leaps_left-- > 0) disk_->pass_time(1h);
  });
  const auto tree_of = [](int writer, int step) { return (writer % 2 == 0 ? "abc" : "xyz")[(writer + step) % 3]; };
  const auto name_of = [](int writer, int step) { return std::to_string(writer) + '/' + std::to_string(step); };
  const auto fails_only_by = [](Errc code, const auto& action) {
    const std::optional<Errc> failure = failure_of(action);
    EXPECT_EQ(failure.value_or(code), code);
    return failure.has_value();
  };

  std::atomic<bool> done = false;
  const auto collect = [&] {
    while (!done) fails_only_by(Errc::lease_lost, [&] { open(disk).gc(); });
  };
  const auto read = [&] {
    for (int turn = 0; !done; ++turn, std::this_thread::yield()) {
      const int writer = turn % 8;
      const int step = turn / 8 % kSteps;
      fails_only_by(Errc::not_found,
                    [&] { EXPECT_EQ(restored_tree(disk, name_of(writer, step)), tree_of(writer, step)); });
    }
  };
  const auto write = [&](int writer) {
    for (int step = 0; step < kSteps; ++step) {
      while (fails_only_by(Errc::lease_lost, [&] { save(disk, tree_of(writer, step), name_of(writer, step), true); })) {
      }
      open(disk).keep_last(1, std::to_string(writer));
      EXPECT_EQ(restored_tree(disk, name_of(writer, step)), tree_of(writer, step));
    }
  };
  Trees expected;
  {
    const std::array others = {std::jthread(collect), std::jthread(collect), std::jthread(read), std::jthread(read)};
    std::vector<std::jthread> writers;
    for (int writer = 0; writer < 8; ++writer) {
      writers.emplace_back(write, writer);
      expected[name_of(writer, kSteps - 1)] = tree_of(writer, kSteps - 1);
    }
    writers.clear();
    done = true;
  }
  expect_state(disk_, expected);
}

TEST(Processes, OneOfThisHostHasEndedIfItHasBeenSilentSinceBeforeTheBoot) {
  const auto with_other_digit = [](std::size_t at) {
    std::string process = store::this_process();
    process[at] = process[at] == '0' ? '1' : '0';
    return process;
  };
  const std::string of_another_host = with_other_digit(0);
  const std::string of_another_boot = with_other_digit(8);
  const std::chrono::years ages(30);
  EXPECT_TRUE(store::process_has_ended(of_another_boot, ages));
  EXPECT_FALSE(store::process_has_ended(of_another_boot, std::chrono::seconds(1))) << "it may be on a clone";
  EXPECT_FALSE(store::process_has_ended(of_another_host, ages));
  EXPECT_FALSE(store::process_has_ended(store::this_process(), ages));
}

}  // namespace
}  // namespace headrace::test
