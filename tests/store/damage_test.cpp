#include <atomic>

#include "store/disk/wire.hpp"
#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

using Disk = std::shared_ptr<MemoryDisk>;

class Damage : public StoreTest {
 protected:
  Damage() { save(disk_, 'a', "one"); }

  // The disk with one file garbled, cut short or deleted.
  std::vector<Disk> damaged_versions(const std::string& path, const Bytes& whole) {
    std::vector<Disk> disks;
    for (std::size_t i = 0; i < 24; ++i) {
      Bytes bytes = whole;
      bytes[i % 2 == 0 ? random_() % bytes.size() : bytes.size() - 1 - random_size(bytes.size() - 1, random_)] ^=
          static_cast<std::byte>(1 << i % 8);
      if (i < 3) bytes.resize((bytes.size() - 1) * i / 2);
      disks.push_back(disk_->copy());
      disks.back()->overwrite(path, bytes);
    }
    disks.push_back(disk_->copy());
    disks.back()->remove(path);
    return disks;
  }

  [[nodiscard]] std::string largest_pack() const {
    const Contents packs = disk_->files("packs");
    return std::max_element(packs.begin(), packs.end(),
                            [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); })
        ->first;
  }

  void flip_first_byte(const std::string& path) {
    Bytes bytes = disk_->files()[path];
    bytes[0] ^= std::byte{1};
    disk_->overwrite(path, bytes);
  }

  std::mt19937_64 random_{1};
};

TEST_F(Damage, VerifyNamesItAndRestoreNeverReturnsWrongBytes) {
  const Contents original = read_contents(source('a').parent_path());
  for (const auto& [path, whole] : disk_->files()) {
    SCOPED_TRACE(path);
    for (const Disk& disk : damaged_versions(path, whole)) {
      const VerifyReport report = open(disk).verify();
      ASSERT_EQ(report.damaged.size(), 1);
      EXPECT_TRUE(path.starts_with(report.damaged[0].path)) << report.damaged[0].path;
      EXPECT_TRUE(report.lost.empty() || path.starts_with("packs/")) << "only a pack has no stand-in";

      const TempFolder destination;
      failure_of([&] { (void)open(disk).restore("one", destination.path()); });
      const Contents restored = read_contents(destination.path());
      for (const auto& [name, bytes] : restored) {
        EXPECT_TRUE(original.contains(name) && original.at(name) == bytes) << name;
      }
      EXPECT_EQ(restored.size() == original.size(), report.lost.empty());
    }
  }
}

TEST_F(Damage, OneBadChunkCostsOneFile) {
  flip_first_byte(largest_pack());
  const TempFolder destination;
  const RestoreReport report = open(disk_).restore("one", destination.path());
  ASSERT_EQ(report.damaged.size(), 1);
  EXPECT_EQ(report.damaged[0].path, "tree/common");
  EXPECT_EQ(read_contents(destination.path()).size(), 2);
  const VerifyReport verified = open(disk_).verify();
  ASSERT_EQ(verified.lost.size(), 1);
  EXPECT_EQ(verified.lost[0].path, "tree/common");
}

TEST_F(Damage, TheNextSaveStoresAgainWhatWasInAMissingOrShortPack) {
  for (const bool missing : {true, false}) {
    const Disk disk = disk_->copy();
    missing ? void(disk->remove(largest_pack())) : disk->overwrite(largest_pack(), Bytes(100));
    EXPECT_GT(save(disk, 'a', "two").snapshot.new_bytes, 140'000);
    EXPECT_EQ(restored_tree(disk, "one"), 'a');
    EXPECT_EQ(restored_tree(disk, "two"), 'a');
  }
}

TEST_F(Damage, OnceAReaderHasMetDamageTheNextSaveHealsItAndGcOrRepairDropsThePack) {
  const std::string pack = largest_pack();
  for (const Disk& damaged : damaged_versions(pack, disk_->files()[pack])) {
    const bool by_verify = random_() % 2 == 0;
    bool met = true;
    failure_of([&] { met = by_verify ? !open(damaged).verify().sound() : restored_tree(damaged, "one") != 'a'; });
    if (!met) continue;
    const Disk disk = damaged->copy();
    save(disk, 'a', "two");
    EXPECT_EQ(restored_tree(disk, "one"), 'a');
    if (by_verify) {
      EXPECT_TRUE(open(disk).repair().after.sound());
    } else {
      EXPECT_TRUE(open(disk).gc().damaged.empty());
    }
    ASSERT_EQ(state_of(disk), (Trees{{"one", 'a'}, {"two", 'a'}}));
    EXPECT_TRUE(disk->list("damaged").empty());
  }
}

TEST_F(Damage, SavingALostBaseAgainHealsItsDeltasThoughItCouldBeADeltaItself) {
  const Contents before = disk_->files("packs");
  save(disk_, 'x', "x");
  const Contents with_base = disk_->files("packs");
  save(disk_, 'y', "y");
  for (const auto& [path, bytes] : with_base) {
    if (!before.contains(path) && bytes.size() > 60'000) flip_first_byte(path);
  }
  ASSERT_EQ(restored_tree(disk_, "y"), '?');
  save(disk_, 'z', "z");
  save(disk_, 'x', "again");
  EXPECT_TRUE(open(disk_).repair().after.sound());
  EXPECT_EQ(restored_tree(disk_, "y"), 'y');
}

TEST_F(Damage, ABadChunkOfALargeFolderCostsOnlyItsOwnEntries) {
  const TempFolder folder;
  for (int i = 0; i < 2000; ++i) put_file(folder / "many" / std::to_string(i), {});
  const Contents before = disk_->files("packs");
  open(disk_).save({folder / "many"}, {.name = "many"});
  for (const auto& [path, bytes] : disk_->files("packs")) {
    if (!before.contains(path)) flip_first_byte(path);
  }
  const RestoreReport report = open(disk_).restore("many", folder / "out");
  ASSERT_EQ(report.damaged.size(), 1);
  EXPECT_EQ(report.damaged[0].path, "many");
  EXPECT_TRUE(report.files > 1000 && report.files < 2000) << report.files;
  EXPECT_TRUE(open(disk_).restore("many", folder / "one", {.only = {"many/999"}}).damaged.empty());
  EXPECT_EQ(failure_of([&] { (void)open(disk_).restore("many", folder / "none", {.only = {"many/0"}}); }),
            Errc::damaged);
  EXPECT_EQ(open(disk_).verify().lost.size(), 1);
  EXPECT_EQ(failure_of([&] { open(disk_).gc(); }), Errc::damaged);
}

TEST_F(Damage, AFileThatWasAskedForIsRestoredOrReportedWhicheverReadFails) {
  const TempFolder folder;
  for (int i = 0; i < 600; ++i) put_file(folder / "many" / std::to_string(i), {});
  open(disk_).save({folder / "many"}, {.name = "many"});
  for (int failing = 0, count = 0; failing <= count; ++failing) {
    std::atomic<int> operations = 0;
    const Disk flaky = disk_->copy()->handle([&](const MemoryDisk::Operation& operation) {
      if (operations++ == failing && !operation.writes) throw Error(Errc::io, "passing");
    });
    const TempFolder out;
    bool reported = true;
    failure_of([&] { reported = !open(flaky).restore("many", out.path(), {.only = {"many/99"}}).damaged.empty(); });
    ASSERT_NE(reported, exists(out / "many/99")) << failing;
    count = operations;
  }
}

TEST_F(Damage, GcDeletesNothingWhileAPackIsMissing) {
  const std::string pack = largest_pack();
  save(disk_, 'x', "dead");
  open(disk_).forget({"dead"});
  disk_->remove(pack);
  const Contents packs = disk_->files("packs");
  EXPECT_EQ(failure_of([&] { open(disk_).gc(); }), Errc::damaged);
  EXPECT_TRUE(disk_->files("packs") == packs);
  open(disk_).forget({"one"});
  EXPECT_GT(open(disk_).gc().freed_bytes, 60'000);
}

TEST_F(Damage, APackThatIsSoundAgainLosesItsNote) {
  flip_first_byte(largest_pack());
  EXPECT_FALSE(open(disk_).verify().sound());
  flip_first_byte(largest_pack());
  EXPECT_TRUE(open(disk_).verify().sound());
  EXPECT_EQ(save(disk_, 'a', "two").snapshot.new_bytes, 0);
}

TEST_F(Damage, AStoreThatCannotBeWrittenIsStillReadAndVerified) {
  flip_first_byte(largest_pack());
  const Disk read_only = disk_->handle([](const MemoryDisk::Operation& operation) {
    if (operation.writes) throw Error(Errc::permission_denied, "read-only");
  });
  const TempFolder destination;
  EXPECT_EQ(open(read_only).restore("one", destination.path()).damaged.size(), 1);
  EXPECT_EQ(open(read_only).verify().lost.size(), 1);
}

TEST_F(Damage, ALostRecordIsNotMistakenForAForgottenOne) {
  const Contents records = disk_->files("snapshots");
  save(disk_, 'b', "two");
  for (const auto& [path, bytes] : records) disk_->remove(path);
  const Contents packs = disk_->files("packs");
  EXPECT_EQ(failure_of([&] { (void)open(disk_).snapshot("one"); }), Errc::damaged);
  EXPECT_EQ(failure_of([&] { (void)open(disk_).snapshot("none"); }), Errc::not_found);
  EXPECT_EQ(open(disk_).verify().lost.size(), 1);
  EXPECT_EQ(failure_of([&] { open(disk_).gc(); }), Errc::damaged);
  EXPECT_TRUE(disk_->files("packs") == packs);

  const SnapshotInfo unreadable = open(disk_).list()[0];
  ASSERT_FALSE(unreadable.readable);
  open(disk_).forget({unreadable.name});
  EXPECT_GT(open(disk_).gc().freed_bytes, 0);
  EXPECT_EQ(state_of(disk_), (Trees{{"two", 'b'}}));
}

TEST_F(Damage, NorIsALostFolderAtAnyLevel) {
  for (std::filesystem::path folder = disk_->files("snapshots").begin()->first;
       !(folder = folder.parent_path()).empty();) {
    SCOPED_TRACE(folder);
    const Disk disk = disk_->copy();
    store::remove_tree(*disk, folder);
    EXPECT_FALSE(open(disk).verify().sound());
    EXPECT_EQ(failure_of([&] { (void)open(disk).snapshot("latest"); }), Errc::damaged);
    EXPECT_EQ(failure_of([&] { open(disk).gc(); }), Errc::damaged);
    const Disk replaced = disk->copy();
    save(replaced, 'b', "one", true);
    EXPECT_EQ(state_of(replaced), (Trees{{"one", 'b'}}));
    open(disk).forget({"one"});
    EXPECT_GT(open(disk).gc().freed_bytes, 0);
  }
}

TEST_F(Damage, KeepingTheLastNeitherCountsNorForgetsWhatItCannotRead) {
  for (const char* name : {"run/1", "run/2", "run/3"}) save(disk_, 'a', name);
  const Disk flaky = disk_->handle([](const MemoryDisk::Operation& operation) {
    if (operation.name == "read" && operation.path.find("0003-complete") != std::string::npos) {
      throw Error(Errc::io, "passing");
    }
  });
  EXPECT_EQ(open(flaky).keep_last(1, "run"), std::vector<std::string>{"run/1"});
}

TEST_F(Damage, APassingErrorDoesNotCostTheOnlyRecordOfAPacksChunks) {
  const std::string pack = largest_pack();
  Bytes bytes = disk_->files()[pack];
  bytes[bytes.size() - 10] ^= std::byte{1};
  disk_->overwrite(pack, bytes);
  const std::string run = disk_->files("index").begin()->first;
  const Disk flaky = disk_->handle([&](const MemoryDisk::Operation& operation) {
    if (operation.name == "read" && operation.path == run) throw Error(Errc::io, "passing");
  });
  save(flaky, 'b', "two");
  EXPECT_EQ(restored_tree(disk_, "one"), 'a');
}

TEST_F(Damage, ADiskThatFailsForAWhileAtAnyMomentCostsNothing) {
  save(disk_, 'b', "two");
  open(disk_).forget({"one"});
  for (int start = 0, count = 0; start <= count; ++start) {
    const Disk disk = disk_->copy();
    std::atomic<int> operations = 0;
    const Disk flaky = disk->handle([&](const MemoryDisk::Operation& operation) {
      if (const int index = operations++; !operation.writes && index >= start && index < start + 2 + start % 5) {
        throw Error(Errc::io, "passing");
      }
    });
    failure_of([&] { restored_tree(flaky, "two"); });
    failure_of([&] { open(flaky).gc(); });
    count = operations;
    ASSERT_EQ(state_of(disk), (Trees{{"two", 'b'}})) << start;
  }
}

TEST_F(Damage, GcKeepsTheGoodOfTwoCopies) {
  const std::string first = largest_pack();
  const Disk elsewhere = std::make_shared<MemoryDisk>();
  save(elsewhere, 'a', "one");
  std::vector<std::string> packs = {first};
  for (const auto& [path, bytes] : elsewhere->files("packs")) {
    store::write_file(*disk_, path, bytes);
    if (bytes.size() > 100'000) packs.push_back(path);
  }
  for (const std::string& bad : packs) {
    const Disk disk = disk_->copy();
    Bytes bytes = disk->files()[bad];
    bytes[0] ^= std::byte{1};
    disk->overwrite(bad, bytes);
    EXPECT_EQ(restored_tree(disk, "one"), 'a');
    EXPECT_GT(open(disk).gc().freed_bytes, 0);
    open(disk).gc();
    EXPECT_EQ(restored_tree(disk, "one"), 'a');
  }
}

TEST_F(Damage, GcKeepsAPackWhoseLiveChunkItCannotMove) {
  const std::string pack = largest_pack();
  save(disk_, 'b', "two");
  open(disk_).forget({"one"});
  flip_first_byte(pack);
  const GcReport report = open(disk_).gc();
  ASSERT_EQ(report.damaged.size(), 1);
  EXPECT_TRUE(report.damaged[0].path.starts_with(pack));
  // Whoever mends that bit by hand has the snapshot back.
  flip_first_byte(report.damaged[0].path);
  EXPECT_EQ(restored_tree(disk_, "two"), 'b');
}

TEST_F(Damage, AStoreOfANewerVersionIsRefusedUntouched) {
  for (const bool by_feature : {false, true}) {
    store::Encoder body;
    body.number(by_feature ? 1 : 2);
    body.number(1);
    body.text("telepathy");
    for (const char* copy : {"config", "config.twin"}) disk_->overwrite(copy, store::seal("HRconfig", body.bytes()));
    const Disk read_only =
        disk_->handle([](const MemoryDisk::Operation& operation) { EXPECT_FALSE(operation.writes); });
    EXPECT_EQ(failure_of([&] { save(read_only, 'a', "two"); }), Errc::unsupported);
    EXPECT_EQ(failure_of([&] { open(read_only).gc(); }), Errc::unsupported);
    try {
      (void)open(read_only).list();
      ADD_FAILURE() << "it was opened";
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(by_feature ? "telepathy" : "version 2"), std::string::npos)
          << error.what();
    }
  }
}

TEST_F(Damage, ReadingNeedsNoWriteAccessEvenWithoutAnIndex) {
  for (const auto& [path, bytes] : disk_->files("index")) disk_->remove(path);
  const Disk read_only = disk_->handle([](const MemoryDisk::Operation& operation) { EXPECT_FALSE(operation.writes); });
  EXPECT_EQ(restored_tree(read_only, "latest"), 'a');
  EXPECT_TRUE(open(read_only).verify().lost.empty());
  EXPECT_EQ(open(read_only).gc({.dry_run = true}).freed_bytes, 0);
}

}  // namespace
}  // namespace headrace::test
