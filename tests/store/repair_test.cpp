#include <atomic>

#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

using Disk = std::shared_ptr<MemoryDisk>;

class Repairs : public StoreTest, public testing::WithParamInterface<Protection> {
 protected:
  Repairs() {
    open(disk_).init(GetParam());
    save(disk_, 'a', "one");
    save(disk_, 'b', "two");
  }

  static void flip(const Disk& disk, const std::string& path, std::size_t at) {
    Bytes bytes = disk->files()[path];
    bytes[at % bytes.size()] ^= std::byte{1};
    disk->overwrite(path, bytes);
  }

  // Of a repair: the next one finishes what a failure or a power cut there has left.
  void expect_each_step_safe();

  const bool has_parity_ = GetParam().parity != Parity{};
  const Trees whole_{{"one", 'a'}, {"two", 'b'}};
};
TEST_EACH_PROTECTION(Repairs);

TEST_P(Repairs, ASoundStoreIsLeftAsItIs) {
  const Contents before = disk_->files();
  const RepairReport report = open(disk_).repair();
  EXPECT_TRUE(report.repaired.empty() && report.after.sound());
  EXPECT_TRUE(disk_->files() == before);
}

TEST_P(Repairs, EachFileThatHasAStandInIsRebuiltFromIt) {
  std::mt19937_64 random(1);
  for (const auto& [path, whole] : disk_->files()) {
    for (const int way : {0, 1, 2, 3}) {
      if (path.starts_with("packs/") && (!has_parity_ || way >= 2)) continue;
      SCOPED_TRACE(testing::Message() << path << ", way " << way);
      const Disk disk = disk_->copy();
      if (way == 0) flip(disk, path, random());
      if (way == 1) disk->overwrite(path, {whole.begin(), whole.end() - 1});
      if (way == 2) disk->overwrite(path, {});
      if (way == 3) disk->remove(path);
      const VerifyReport found = open(disk).verify();
      ASSERT_TRUE(found.damaged.size() == 1 && path.starts_with(found.damaged[0].path) && found.lost.empty());
      const RepairReport report = open(disk).repair();
      EXPECT_FALSE(report.repaired.empty());
      EXPECT_TRUE(report.after.sound());
      ASSERT_EQ(state_of(disk->copy(MemoryDisk::Survivors::synced)), whole_);
    }
  }
}

using ParityRepairs = Repairs;
INSTANTIATE_TEST_SUITE_P(, ParityRepairs, testing::Values(kWithParity, kEncryptedWithParity), name_protection);

TEST_P(ParityRepairs, BlocksThatStrayedFromOtherFilesAreDamageLikeAnyOther) {
  const Contents before = disk_->files();
  for (const auto& [path, whole] : before) {
    for (const auto& [other, foreign] : before) {
      if (other == path || (path.starts_with("config") && other.starts_with("config"))) continue;
      Bytes bytes = whole;
      const std::size_t last = std::min(whole.size(), foreign.size()) - 4096;
      for (const std::size_t at : {std::size_t{0}, last}) std::copy_n(&foreign[at], 4096, &bytes[at]);
      const Disk disk = disk_->copy();
      disk->overwrite(path, bytes);
      EXPECT_TRUE(open(disk).repair().after.sound());
      ASSERT_TRUE(disk->files() == before) << other << " into " << path;
    }
  }
}

TEST_P(ParityRepairs, MegabytesAppendedToEveryFileAreCutOff) {
  const Contents before = disk_->files();
  for (auto [path, bytes] : before) {
    bytes.resize(bytes.size() + 2'200'000, std::byte{7});
    disk_->overwrite(path, bytes);
  }
  EXPECT_TRUE(open(disk_).repair().after.sound());
  EXPECT_TRUE(disk_->files() == before);
}

TEST_P(ParityRepairs, TwoStripesOfEveryFileAtOnceAreReadThroughAndRebuilt) {
  const Contents before = disk_->files();
  std::mt19937_64 random(2);
  for (auto [path, bytes] : before) {
    const std::size_t stripe = bytes.size() / 5;
    for (const std::size_t lost : {std::size_t{0}, 1 + random() % 4})
      std::fill_n(&bytes[lost * stripe], stripe, std::byte{7});
    disk_->overwrite(path, bytes);
  }
  EXPECT_EQ(restored_tree(disk_, "one"), 'a');
  EXPECT_TRUE(open(disk_).restore("two", TempFolder().path()).used_parity);
  EXPECT_EQ(open(disk_).verify().damaged.size(), before.size());
  EXPECT_EQ(open(disk_).repair().repaired.size(), before.size());
  EXPECT_TRUE(disk_->files() == before);
  EXPECT_FALSE(open(disk_).restore("two", TempFolder().path()).used_parity);
}

TEST_P(ParityRepairs, DamageBeyondTheParityNamesWhatIsLostAndTheRestRestores) {
  const Contents packs = disk_->files("packs");
  const auto& [path, bytes] =
      *std::max_element(packs.begin(), packs.end(), [](auto& a, auto& b) { return a.second.size() < b.second.size(); });
  for (const std::size_t stripe : {0, 3, 4}) flip(disk_, path, stripe * bytes.size() / 5 + 5000);
  const RepairReport report = open(disk_).repair();
  ASSERT_EQ(report.after.lost.size(), 2U);
  for (const Loss& loss : report.after.lost) EXPECT_EQ(loss.path, "tree/common");
  const TempFolder destination;
  EXPECT_EQ(open(disk_).restore("one", destination.path()).damaged.size(), 1U);
  EXPECT_EQ(read_contents(destination.path()).size(), 2U);
}

TEST_P(Repairs, APowerCutOrAFailureAtAnyStepLeavesWhatTheNextRepairFinishes) {
  save(disk_, 'x', "base");
  save(disk_, 'y', "delta");
  for (const auto& [path, bytes] : disk_->files()) {
    if (has_parity_ || path == "config" || path.ends_with("/record") || path.starts_with("index/"))
      flip(disk_, path, 40);
  }
  expect_each_step_safe();
}

TEST_P(Repairs, TheSameHoldsAsItDropsAPackThatASaveHasHealed) {
  const Contents packs = disk_->files("packs");
  auto [path, bytes] =
      *std::max_element(packs.begin(), packs.end(), [](auto& a, auto& b) { return a.second.size() < b.second.size(); });
  std::fill_n(bytes.begin() + 5000, bytes.size() * 3 / 4, std::byte{7});
  disk_->overwrite(path, bytes);
  ASSERT_FALSE(open(disk_).verify().lost.empty());
  save(disk_, 'a', "three");
  expect_each_step_safe();
}

void Repairs::expect_each_step_safe() {
  const auto expect_repairable = [&](const Disk& disk) {
    ASSERT_EQ(restored_tree(disk, "one"), 'a');
    disk->pass_time(std::chrono::hours(1));
    ASSERT_TRUE(open(disk).repair().after.sound());
  };
  for (int doomed = 0;; ++doomed) {
    SCOPED_TRACE(doomed);
    const Disk disk = disk_->copy();
    Disk after_cut;
    std::atomic<int> count = 0;
    failure_of([&] {
      (void)open(disk->handle([&](const MemoryDisk::Operation& operation) {
        if (count++ != doomed) return;
        if (operation.writes) after_cut = disk->copy(MemoryDisk::Survivors::some, doomed);
        throw Error(operation.writes ? Errc::no_space : Errc::io, operation.name + ' ' + operation.path);
      })).repair();
    });
    expect_repairable(disk);
    if (after_cut) {
      expect_repairable(after_cut);
      save(after_cut, 'c', "next");
    }
    if (count <= doomed) return;
  }
}

TEST_P(Repairs, ItStandsBackFromAGc) {
  std::optional<Errc> failure;
  open(disk_->handle([&](const MemoryDisk::Operation& operation) {
    if (operation.name == "sync_folder" && operation.path == "packs" && !failure) {
      failure = failure_of([&] { (void)open(disk_).repair(); });
    }
  })).gc();
  EXPECT_EQ(failure, Errc::busy);
}

}  // namespace
}  // namespace headrace::test
