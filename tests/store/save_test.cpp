// The whole path, from files to a store and back, on every device.

#include <unistd.h>

#include "base/file.hpp"
#include "base/sizes.hpp"
#include "kernels/reference/reference.hpp"
#include "support/devices.hpp"
#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

namespace fs = std::filesystem;

class Saving : public DeviceTest {
 protected:
  [[nodiscard]] Store store() const { return {disk_, {device()}}; }

  void expect_restores(const std::string& name, const Contents& contents) const {
    const TempFolder destination;
    EXPECT_TRUE(store().restore(name, destination.path()).damaged.empty());
    EXPECT_TRUE(read_contents(destination / "tree") == contents) << name;
  }

  const TempFolder folder_;
  const fs::path tree_ = folder_ / "tree";
  std::shared_ptr<MemoryDisk> disk_ = std::make_shared<MemoryDisk>();
};
HEADRACE_TEST_ON_EVERY_DEVICE(Saving);

TEST_P(Saving, StoresExactlyTheDistinctChunksOfTheReference) {
  std::mt19937_64 random(1);
  std::map<Digest, std::uint64_t> distinct;
  for (int i = 0; i < 300; ++i) {
    const std::size_t large = GetParam() == "cuda" ? 150 * kMiB : 30 * kMiB;
    const Bytes bytes = mixed_bytes(i == 100 ? large : random_size(500'000, random), random);
    put_file(tree_ / std::to_string(i % 7) / std::to_string(i), bytes);
    for (const Chunk& chunk : reference::chunks(bytes)) distinct[chunk.hash] = chunk.size;
  }
  std::uint64_t distinct_bytes = 0;
  for (const auto& [hash, size] : distinct) distinct_bytes += size;

  store().init();
  const std::uint64_t empty_size = disk_->bytes_in("");
  const SaveReport report = store().save({tree_}, {.name = "first"});
  EXPECT_EQ(report.device, device().name());
  EXPECT_EQ(report.snapshot.files, 300);
  EXPECT_EQ(report.snapshot.new_bytes, distinct_bytes);
  EXPECT_EQ(report.snapshot.stored_bytes, disk_->bytes_in("") - empty_size);
  expect_restores("first", read_contents(tree_));
  EXPECT_TRUE(store().verify().sound());

  // The host finds nothing new in what this device cut and hashed.
  const SaveReport again = Store(disk_, {Device::open("cpu")}).save({tree_}, {.reread = true});
  EXPECT_EQ(again.read_bytes, report.snapshot.bytes);
  EXPECT_EQ(again.snapshot.new_bytes, 0);
}

TEST_P(Saving, EverySnapshotOfARandomHistorySurvivesForgettingTheOthers) {
  std::mt19937_64 random(2);
  std::map<std::string, Contents> saved;
  fs::create_directories(tree_);
  for (int step = 0; step < 25; ++step) {
    for (int edit = 0; edit < 4; ++edit) {
      const fs::path path = tree_ / std::to_string(random() % 3) / std::to_string(random() % 4);
      const Bytes old = fs::exists(path) ? get_file(path) : Bytes();
      const std::size_t at = random() % (old.size() + 1);
      put_file(path, joined({std::span(old).first(at), mixed_bytes(random_size(kMiB, random), random),
                             std::span(old).subspan(at)}));
      if (random() % 4 == 0) fs::remove(path);
    }
    const std::string name = std::to_string(random() % 8);
    store().save({tree_}, {.name = name, .replace = true});
    saved[name] = read_contents(tree_);
    if (const std::string other = std::to_string(random() % 8); saved.erase(other) == 1) store().forget({other});
    if (step % 3 == 0) store().gc();
  }
  for (const auto& [name, contents] : saved) expect_restores(name, contents);
  EXPECT_TRUE(store().verify().sound());

  for (const auto& [name, contents] : saved) store().forget({name});
  store().gc();
  EXPECT_EQ(disk_->files().size(), 2) << "only the config and its twin remain";
}

TEST_P(Saving, HolesAreNeitherReadNorLost) {
  std::mt19937_64 random(3);
  fs::create_directories(tree_);
  std::uint64_t written = 0;
  for (int i = 0; i < 12; ++i) {
    const PosixFile file = PosixFile::open(tree_ / std::to_string(i), O_WRONLY | O_CREAT);
    std::uint64_t end = 0;
    for (int part = 0; part < i; ++part) {
      const Bytes bytes = random_bytes(4096 * (1 + random_size(400, random)), random());
      end += random() % 2 * kMiB;
      file.write_at(end, bytes);
      end += bytes.size();
      written += bytes.size();
    }
    ASSERT_EQ(::ftruncate(file.fd(), static_cast<off_t>(end + (i + 1) % 2 * (kMiB + 1))), 0);
  }
  const SaveReport report = store().save({tree_}, {.name = "sparse"});
  EXPECT_LT(report.read_bytes, written + (report.snapshot.bytes - written) / 2);
  expect_restores("sparse", read_contents(tree_));
}

// The store's first write of a pack comes when the file is open and partly read.
TEST_P(Saving, AFileThatChangesWhileItIsReadIsLeftOut) {
  const std::vector<std::function<void(const fs::path&)>> edits = {
      [](const fs::path& path) { fs::resize_file(path, 1000); },
      [](const fs::path& path) { fs::resize_file(path, fs::file_size(path) + 1); },
      [](const fs::path& path) {
        const auto time = fs::last_write_time(path);
        PosixFile::open(path, O_WRONLY).write_at(5, bytes_of("edit"));
        fs::last_write_time(path, time);
      }};
  const Bytes big = random_bytes(GetParam() == "cuda" ? 300 * kMiB : 70 * kMiB);
  for (const auto& edit : edits) {
    put_file(tree_ / "a", bytes_of("before"));
    put_file(tree_ / "big", big);
    put_file(tree_ / "z", bytes_of("after"));
    std::once_flag once;
    disk_ = MemoryDisk().handle([&](const MemoryDisk::Operation& operation) {
      if (operation.name == "append" && operation.path.ends_with("00000000")) std::call_once(once, edit, tree_ / "big");
    });
    const SaveReport report = store().save({tree_}, {.name = "torn"});
    ASSERT_EQ(report.unsaved.size(), 1);
    EXPECT_EQ(report.unsaved[0].path, tree_ / "big");
    EXPECT_EQ(report.unsaved[0].reason, "changed while it was being read");
    EXPECT_FALSE(report.snapshot.complete);
    expect_restores("torn", {{"a", joined({bytes_of("before")})}, {"z", joined({bytes_of("after")})}});
  }
}

TEST_P(Saving, AFullDiskStopsThePipelineAndPublishesNothing) {
  put_file(tree_ / "big", random_bytes(60 * kMiB));
  std::atomic<int> appends = 0;
  const auto filling = disk_->handle([&](const MemoryDisk::Operation& operation) {
    if (operation.name == "append" && ++appends > 10) throw Error(Errc::no_space, "full");
  });
  EXPECT_EQ(failure_of([&] { Store(filling, {device()}).save({tree_}); }), Errc::no_space);
  EXPECT_TRUE(store().list().empty());
  EXPECT_EQ(disk_->files().size(), 2);
}

}  // namespace
}  // namespace headrace::test
