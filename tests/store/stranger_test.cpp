// Stores that somebody has forged, with every checksum right.

#include "headrace/checkpoint.hpp"
#include "store/chunks/chunk_writer.hpp"
#include "store/disk/config.hpp"
#include "store/snapshots/publish.hpp"
#include "store/tree/entry.hpp"
#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

namespace fs = std::filesystem;
using store::Entry;
using store::Ref;

Ref folder_of(const store::PutChunk& put, const std::vector<std::string>& names, EntryKind kind, const Ref& content) {
  store::FolderBuilder builder(put);
  for (const std::string& name : names) builder.add({name, kind, {.mode = 0700}, content});
  return builder.finish();
}

Ref nest(const store::PutChunk& put, const std::vector<std::string>& names, int levels, Ref folder) {
  while (levels-- > 0) folder = folder_of(put, names, EntryKind::folder, folder);
  return folder;
}

// 2^60 times as long as `list`.
Ref repeat(const store::PutChunk& put, Ref list) {
  for (int level = 0; level < 20; ++level) {
    store::ListBuilder builder(put);
    for (int i = 0; i < 8; ++i) builder.add(list);
    list = builder.finish();
  }
  return list;
}

constexpr Ref kAbsent{{}, 1, Ref::kChunk};

class Strangers : public StoreTest {
 protected:
  Strangers() {
    put_file(outside_ / "a", bytes_of("untouched"));
    put_file(outside_ / "b/a", bytes_of("untouched"));
    fs::create_directories(destination_);
  }

  void forge(const std::string& name, const std::function<Ref(const store::PutChunk&)>& make_root,
             SnapshotKind kind = SnapshotKind::files) {
    store::ProtectedDisk disk(disk_, {});
    store::prepare_for_writing(disk);
    store::Lease lease(disk, store::Lease::Purpose::save);
    store::Index index(disk, &lease);
    ThreadPool workers(1);
    store::ChunkWriter writer(index, lease, workers);
    store::Record record{{.kind = kind}, make_root(writer.putter())};
    writer.finish();
    store::publish(disk, lease, store::Name::parse(name), false, record);
  }

  // All that a restore could change of what lies outside.
  [[nodiscard]] std::map<std::string, std::string> survey() const {
    std::map<std::string, std::string> facts;
    for (auto entry = fs::recursive_directory_iterator(folder_.path()); entry != end(entry); ++entry) {
      if (entry->path() == destination_) entry.disable_recursion_pending();
      if (entry->path() == destination_) continue;
      struct stat status {};
      ::lstat(entry->path().c_str(), &status);
      facts[entry->path()] =
          testing::PrintToString(std::tuple(status.st_mode, status.st_uid, status.st_nlink, status.st_size,
                                            status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
    }
    return facts;
  }

  const TempFolder folder_;
  const fs::path outside_ = folder_ / "outside";
  const fs::path destination_ = folder_ / "destination";

  // Few names and inodes, so that they collide with each other and with what earlier restores have left.
  Ref forge_folder(const store::PutChunk& put, std::mt19937_64& random, int depth) const {
    const std::vector<std::string> wild = {"..", ".", "../outside/a", outside_ / "a", "a/a", "a"};
    const std::vector<std::string> targets = {outside_, outside_ / "a", "..", "../outside", "../../outside/b", "a"};
    store::FolderBuilder builder(put);
    for (const char* name : {"a", "b", "c"}) {
      Entry entry{random() % 40 == 0 ? wild[random() % wild.size()] : name};
      entry.kind = std::array{EntryKind::file, EntryKind::symlink, EntryKind::pipe,
                              EntryKind::folder}[random() % (depth < 2 ? 4 : 3)];
      entry.metadata = {.mode = 0777, .uid = 12345, .attributes = {{"user.mark", "forged"}}};
      entry.linked = random() % 2 == 0;
      entry.inode.number = random() % 2;
      if (entry.kind == EntryKind::symlink) entry.target = targets[random() % targets.size()];
      if (entry.kind == EntryKind::file) entry.content = {put(Bytes(3, std::byte{'!'})), 3, Ref::kChunk};
      if (entry.kind == EntryKind::folder) entry.content = forge_folder(put, random, depth + 1);
      builder.add(entry);
    }
    return builder.finish();
  }
};

TEST_F(Strangers, NoTreeRestoredOverAnyOtherChangesAnythingOutside) {
  const auto before = survey();
  std::mt19937_64 random(1);
  int restored = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const std::string name = std::to_string(trial);
    forge(name, [&](const store::PutChunk& put) { return forge_folder(put, random, 0); });
    RestoreOptions options{.overwrite = true};
    if (trial % 4 == 0) options.only = {std::array{"a/a", "a/../..", "b/a/a"}[random() % 3]};
    restored += failure_of([&] { (void)open(disk_).restore(name, destination_, options); }) ? 0 : 1;
    ASSERT_EQ(survey(), before) << trial;
    if (trial % 3 != 0) continue;
    // Folders that are not empty stop most trees, but links and files stay in the way.
    for (const fs::directory_entry& entry : fs::directory_iterator(destination_)) {
      if (!entry.is_symlink() && entry.is_directory()) fs::remove_all(entry);
    }
  }
  EXPECT_GT(restored, 60);
}

TEST_F(Strangers, ATreeOfTooManyPathsIsRefusedSoon) {
  forge("vast", [](const store::PutChunk& put) {
    store::FolderBuilder leaf(put);
    for (int i = 1000; i < 2000; ++i)
      leaf.add({.name = std::to_string(i), .kind = EntryKind::unsaved, .target = "forged"});
    return nest(put, {"a", "b"}, 60, leaf.finish());
  });
  const Store store = open(disk_);
  EXPECT_EQ(failure_of([&] { (void)store.restore("vast", destination_ / "part", {.only = {"a"}}); }),
            Errc::unsupported);
  EXPECT_TRUE(fs::is_empty(destination_));
  EXPECT_EQ(failure_of([&] { (void)store.restore("vast", destination_); }), Errc::unsupported);
  EXPECT_EQ(failure_of([&] { store.list("vast", [](const EntryInfo&) {}); }), Errc::unsupported);
  EXPECT_TRUE(store.verify().sound());
}

TEST_F(Strangers, VerifyEndsWhereOneLostChunkHasCountlessUses) {
  forge("long",
        [](const store::PutChunk& put) { return folder_of(put, {"f"}, EntryKind::file, repeat(put, kAbsent)); });
  forge("wide", [](const store::PutChunk& put) {
    return nest(put, {"a", "b"}, 60, folder_of(put, {"f"}, EntryKind::file, kAbsent));
  });
  const std::string name(4000, 'n');
  forge("deep", [&](const store::PutChunk& put) {
    return nest(put, {name}, 2000, folder_of(put, {"f", "g"}, EntryKind::file, kAbsent));
  });
  std::map<std::string, std::vector<std::string>> lost;
  for (const Loss& loss : open(disk_).verify().lost) lost[loss.snapshot].push_back(loss.path);
  EXPECT_EQ(lost["long"], std::vector<std::string>{"f"});
  EXPECT_EQ(lost["deep"], std::vector{name});
  ASSERT_FALSE(lost["wide"].empty());
  EXPECT_TRUE(lost["wide"].front().ends_with("a/a/f"));
  EXPECT_EQ(lost["wide"].back(), "b");
  EXPECT_LT(lost["wide"].size(), 100'000);
}

TEST_F(Strangers, AFolderOfCountlessLostChunksIsSoonGivenUp) {
  forge("a", [](const store::PutChunk& put) { return folder_of(put, {"f"}, EntryKind::folder, repeat(put, kAbsent)); });
  EXPECT_EQ(open(disk_).restore("a", destination_).damaged.size(), 1);
  EXPECT_EQ(open(disk_).verify().lost.size(), 1);
}

TEST_F(Strangers, ValuesTakeNoMoreMemoryThanTheyClaimOrThanThereIs) {
  const auto failure_to_open = [&](const std::string& name, const std::function<Ref(const store::PutChunk&)>& values) {
    const auto make_root = [&](const store::PutChunk& put) {
      return folder_of(put, {std::string(store::kValuesName)}, EntryKind::file, values(put));
    };
    forge(name, make_root, SnapshotKind::state);
    return failure_of([&] { Checkpoint(open(disk_), name); });
  };
  const auto one_byte = [](const store::PutChunk& put) { return Ref{put(Bytes(1, std::byte{'1'})), 1, Ref::kChunk}; };
  EXPECT_EQ(failure_to_open("honest", one_byte), std::nullopt);
  EXPECT_EQ(failure_to_open("vast", [&](const store::PutChunk& put) { return repeat(put, one_byte(put)); }),
            Errc::out_of_memory);
  EXPECT_EQ(failure_to_open("modest",
                            [](const store::PutChunk& put) {
                              return Ref{put(Bytes(100)), 1, Ref::kChunk};
                            }),
            Errc::damaged);
}

}  // namespace
}  // namespace headrace::test
