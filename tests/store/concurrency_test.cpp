// Stops one piece of work before each of its operations in turn, and runs others to their end meanwhile.

#include <atomic>
#include <thread>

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

  void expect_state(const Disk& disk, const State& expected) {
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
               expect_state(disk, failure ? State{} : State{{"new", 'c'}});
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
               expect_state(disk, seen == 'a' ? State{{"one", 'b'}} : State{});
             });
}

TEST_F(Concurrency, ALateForgettingSparesANewSnapshotOfTheSameName) {
  save(disk_, 'a', "one");
  save(disk_, 'a', "one", true);
  const store::Version chosen = store::find_snapshot(*disk_, "one").version;
  open(disk_).forget({"one"});
  EXPECT_LT(save(disk_, 'b', "one").snapshot.sequence, chosen.sequence);
  store::forget_version(*disk_, chosen);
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

TEST_F(Concurrency, WritersAndCollectorsRunningFreelyLoseNothing) {
  open(disk_).init();
  std::atomic<bool> done = false;
  const auto collect = [&] {
    while (!done) EXPECT_EQ(failure_of([&] { open(disk_).gc(); }), std::nullopt);
  };
  const auto write = [&](const std::string& series, char tree) {
    for (int step = 0; step < 12; ++step) {
      const char now = step % 2 == 1 ? tree : 'b';
      save(disk_, now, series + '/' + std::to_string(step));
      open(disk_).keep_last(1, series);
      EXPECT_EQ(restored_tree(disk_, series + "/latest"), now);
    }
  };
  {
    const std::array collectors = {std::jthread(collect), std::jthread(collect)};
    for (std::jthread& writer :
         std::array{std::jthread(write, "x", 'a'), std::jthread(write, "y", 'c'), std::jthread(write, "z", 'a')})
      writer.join();
    done = true;
  }
  expect_state(disk_, {{"x/11", 'a'}, {"y/11", 'c'}, {"z/11", 'a'}});
}

}  // namespace
}  // namespace headrace::test
