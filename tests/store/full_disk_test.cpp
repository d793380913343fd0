#include "base/sizes.hpp"
#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

class FullDisk : public StoreTest, public testing::WithParamInterface<Protection> {
 protected:
  FullDisk() { open(disk_).init(GetParam()); }
};
TEST_EACH_PROTECTION(FullDisk);

TEST_P(FullDisk, ASaveFailsCleanlyWhereverTheRoomEnds) {
  save(disk_, 'x', "one");
  for (std::uint64_t room = 0;; room += room < 32 * kKiB ? 4 * kKiB : 12 * kKiB) {
    SCOPED_TRACE(room);
    const auto disk = disk_->copy();
    disk->leave_room(room);
    const std::optional<Errc> failure = failure_of([&] { save(disk, 'a', "two"); });
    if (!failure) break;
    ASSERT_EQ(failure, Errc::no_space);
    ASSERT_EQ(state_of(disk), (Trees{{"one", 'x'}}));
    ASSERT_TRUE(disk->list("leases").empty());
  }
}

TEST_P(FullDisk, ForgettingAndGcMakeRoomForTheNextSave) {
  save(disk_, 'x', "kept");
  save(disk_, 'a', "old");
  disk_->leave_room(0);
  EXPECT_EQ(failure_of([&] { save(disk_, 'b', "new"); }), Errc::no_space);
  EXPECT_EQ(restored_tree(disk_, "old"), 'a');
  open(disk_).forget({"old"});
  EXPECT_GT(open(disk_).gc().freed_bytes, 140'000);
  save(disk_, 'b', "new");
  EXPECT_EQ(state_of(disk_), (Trees{{"kept", 'x'}, {"new", 'b'}}));
}

TEST_P(FullDisk, GcRewritesMorePartlyLivePacksThanThereIsRoomFor) {
  const TempFolder folder;
  std::vector<std::string> old;
  for (int step = 0; step < 8; ++step) {
    put_file(folder / "kept" / std::to_string(step), random_bytes(100'000, step));
    put_file(folder / "dropped", random_bytes(200'000, 100 + step));
    old.push_back(open(disk_).save({folder / "kept", folder / "dropped"}).snapshot.name);
  }
  open(disk_).save({folder / "kept"}, {.name = "last"});
  open(disk_).forget(old);
  disk_->leave_room(400'000);
  EXPECT_GT(open(disk_).gc().freed_bytes, 1'500'000);
  EXPECT_TRUE(open(disk_).verify().sound());
}

TEST_P(FullDisk, WhollyDeadPacksGoBeforeAnythingIsWritten) {
  const TempFolder folder;
  put_file(folder / "dropped", random_bytes(400'000, 100));
  // The packs' names, and so their order, are random.
  for (int trial = 0; trial < 12; ++trial) {
    const auto disk = disk_->copy();
    const auto elsewhere = disk_->copy();
    open(disk).save({folder / "dropped"}, {.name = "old"});
    open(disk).forget({"old"});
    for (const auto& each : {disk, elsewhere}) save(each, 'a', "kept");
    // As a save that found the disk full leaves them: further copies of live chunks, which no run lists.
    for (const auto& [path, bytes] : elsewhere->files("packs")) store::write_file(*disk, path, bytes);
    disk->leave_room(4 * kKiB);
    EXPECT_GT(open(disk).gc().freed_bytes, 400'000);
    ASSERT_EQ(state_of(disk), (Trees{{"kept", 'a'}}));
  }
}

}  // namespace
}  // namespace headrace::test
