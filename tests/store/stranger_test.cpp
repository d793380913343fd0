// Stores that somebody has forged, with every checksum right.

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

class Strangers : public StoreTest {
 protected:
  Strangers() {
    put_file(outside_ / "a", bytes_of("untouched"));
    put_file(outside_ / "b/a", bytes_of("untouched"));
    fs::create_directories(destination_);
  }

  void forge(const std::string& name, std::mt19937_64& random) {
    store::ProtectedDisk disk(disk_, {});
    store::prepare_for_writing(disk);
    store::Lease lease(disk, store::Lease::Purpose::save);
    store::Index index(disk, &lease);
    ThreadPool workers(1);
    store::ChunkWriter writer(index, lease, workers);
    store::Record record{{}, forge_folder(writer.putter(), random, 0)};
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

 private:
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
    forge(name, random);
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

}  // namespace
}  // namespace headrace::test
