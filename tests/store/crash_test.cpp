// Cuts the power, and fails the disk, at every single operation.

#include <atomic>

#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;
using Disk = std::shared_ptr<MemoryDisk>;
using Survivors = MemoryDisk::Survivors;

class Crashes : public StoreTest, public testing::WithParamInterface<Protection> {
 protected:
  Crashes() { open(disk_).init(GetParam()); }

  void expect_atomic(const std::function<void(const Disk&)>& action, const Trees& before, const Trees& after) {
    fail_each_operation(action, before, after);
    cut_power_at_each_write(action, before, after);
  }

 private:
  void cut_power_at_each_write(const std::function<void(const Disk&)>& action, const Trees& before,
                               const Trees& after) {
    std::mutex mutex;
    std::vector<std::pair<std::string, Disk>> remains;
    action(disk_->handle([&](const MemoryDisk::Operation& operation) {
      if (!operation.writes) return;
      const std::lock_guard lock(mutex);
      for (const Survivors survivors : {Survivors::all, Survivors::synced, Survivors::some}) {
        remains.emplace_back(operation.name + ' ' + operation.path, disk_->copy(survivors, remains.size()));
      }
    }));
    ASSERT_GT(remains.size(), 9);
    for (const auto& [operation, disk] : remains) {
      SCOPED_TRACE("power cut before " + operation);
      expect_usable(disk, before, after);
    }
    EXPECT_EQ(state_of(disk_->copy(Survivors::synced)), after) << "what was acknowledged must be durable";
  }

  void fail_each_operation(const std::function<void(const Disk&)>& action, const Trees& before, const Trees& after) {
    for (int doomed = 0;; ++doomed) {
      const Disk disk = disk_->copy();
      std::atomic<int> count = 0;
      const auto failing = disk->handle([&](const MemoryDisk::Operation& operation) {
        if (count++ == doomed) {
          throw Error(operation.writes ? Errc::no_space : Errc::io, operation.name + ' ' + operation.path);
        }
      });
      const bool acknowledged = !failure_of([&] { action(failing); });
      if (count <= doomed) return;
      SCOPED_TRACE("failure of operation " + std::to_string(doomed));
      expect_usable(disk, acknowledged ? after : before, after);
    }
  }

  // With no manual step, the store is in one state or the other, takes a save, and can be cleaned.
  void expect_usable(const Disk& disk, const Trees& before, const Trees& after) {
    Trees state;
    if (failure_of([&] { (void)open(disk).list(); }) != Errc::not_a_store) state = state_of(disk);
    ASSERT_TRUE(state == before || state == after) << testing::PrintToString(state);
    save(disk, 'c', "next");
    state["next"] = 'c';
    disk->pass_time(1h);
    EXPECT_EQ(open(disk).gc().pending_bytes, 0);
    EXPECT_EQ(state_of(disk), state);
    EXPECT_TRUE(disk->list("leases").empty());
  }
};

TEST_EACH_PROTECTION(Crashes);

TEST_P(Crashes, CreatingTheStoreAndItsFirstSave) {
  for (const std::string& name : disk_->list("")) store::remove_tree(*disk_, name);
  disk_->sync_folder("");
  expect_atomic(
      [&](const Disk& disk) {
        if (GetParam().encrypted || GetParam().parity != Parity{}) open(disk).init(GetParam());
        save(disk, 'a', "one");
      },
      {}, {{"one", 'a'}});
}

TEST_P(Crashes, ASaveThatReplaces) {
  save(disk_, 'a', "one");
  expect_atomic([&](const Disk& disk) { save(disk, 'b', "one", true); }, {{"one", 'a'}}, {{"one", 'b'}});
}

TEST_P(Crashes, Forgetting) {
  save(disk_, 'a', "one");
  save(disk_, 'b', "two");
  expect_atomic([&](const Disk& disk) { open(disk).forget({"one"}); }, {{"one", 'a'}, {"two", 'b'}}, {{"two", 'b'}});
}

TEST_P(Crashes, AGcThatRepacksAndMerges) {
  save(disk_, 'a', "one");
  save(disk_, 'b', "two");
  save(disk_, 'c', "three");
  open(disk_).forget({"one", "three"});
  const std::uint64_t size = disk_->bytes_in("packs");
  expect_atomic([&](const Disk& disk) { open(disk).gc(); }, {{"two", 'b'}}, {{"two", 'b'}});
  EXPECT_LT(disk_->bytes_in("packs"), size - 45'000);
}

TEST_P(Crashes, ASaveOfDeltas) {
  const std::uint64_t whole = save(disk_, 'x', "one").snapshot.stored_bytes;
  ASSERT_LT(save(disk_->copy(), 'y', "two").snapshot.stored_bytes + 40'000, whole);
  expect_atomic([&](const Disk& disk) { save(disk, 'y', "two"); }, {{"one", 'x'}}, {{"one", 'x'}, {"two", 'y'}});
}

TEST_P(Crashes, AGcThatFreesTheBaseOfDeltas) {
  for (const char tree : {'x', 'y', 'z'}) save(disk_, tree, {tree});
  open(disk_).forget({"x", "y"});
  const Contents packs = disk_->files("packs");
  expect_atomic([&](const Disk& disk) { open(disk).gc(); }, {{"z", 'z'}}, {{"z", 'z'}});
  for (const auto& [path, bytes] : packs) EXPECT_TRUE(bytes.size() < 70'000 || !disk_->status(path)) << "the base";
}

// The forgetting stalls before its sync, and a gc acts on what it sees.
TEST_P(Crashes, AGcDoesNotTrustAForgettingThatIsNotYetDurable) {
  save(disk_, 'a', "one");
  Disk remains;
  open(disk_->handle([&](const MemoryDisk::Operation& operation) {
    if (operation.name != "sync_folder" || !operation.path.starts_with("snapshots") || remains) return;
    EXPECT_GT(open(disk_).gc().freed_bytes, 0);
    remains = disk_->copy(Survivors::synced);
  })).forget({"one"});
  EXPECT_EQ(state_of(remains), Trees{});
}

TEST_P(Crashes, TheNextSaveReusesFinishedPacks) {
  std::mutex mutex;
  std::vector<Disk> remains;
  const auto watched = disk_->handle([&](const MemoryDisk::Operation& operation) {
    const std::lock_guard lock(mutex);
    if (operation.writes) remains.push_back(disk_->copy(Survivors::some, remains.size()));
  });
  save(watched, 'a', "one");
  const std::uint64_t chunks = open(disk_).verify().chunks;
  int with_packs = 0;
  for (const Disk& disk : remains) {
    with_packs += !disk->files("packs").empty() && disk->files("index").empty() ? 1 : 0;
    save(disk, 'a', "two");
    ASSERT_EQ(open(disk).verify().chunks, chunks) << "none is stored twice";
  }
  EXPECT_GT(with_packs, 0);
}

TEST_P(Crashes, ACopyThatFindsAKilledOnesSnapshotMakesItDurable) {
  const Disk source = std::make_shared<MemoryDisk>();
  save(source, 'a', "one");
  bool renamed = false;
  const Disk dying = disk_->handle([&](const MemoryDisk::Operation& operation) {
    if (renamed) throw Error(Errc::io, "killed");
    if (operation.name == "rename" && operation.path.starts_with("snapshots/")) renamed = true;
  });
  ASSERT_EQ(failure_of([&] { open(source).copy("one", open(dying)); }), Errc::io);
  open(source).copy("one", open(disk_));
  EXPECT_EQ(state_of(disk_->copy(Survivors::synced)), (Trees{{"one", 'a'}}));
}

}  // namespace
}  // namespace headrace::test
