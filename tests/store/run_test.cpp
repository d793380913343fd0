// Runs whose checksums are right, but whose entries are not where a look-up or a merge expects them.

#include "store/chunks/run.hpp"

#include <gtest/gtest.h>

#include "support/data.hpp"
#include "support/memory_disk.hpp"

namespace headrace::test {
namespace {

using store::RunEntry;

class ForgedRuns : public testing::Test {
 protected:
  // Three buckets of seven.
  ForgedRuns() : entries_(21) {
    disk_.make_folder("");
    for (std::size_t i = 0; i < entries_.size(); ++i) entries_[i].slot.hash.bytes[0] = 6 + 12 * i;
  }

  Bytes written() {
    disk_.remove("run");
    store::RunWriter writer(disk_.create("run"),
                            {{std::string(store::kIdSize, 'a'), 0, static_cast<std::uint32_t>(entries_.size())}});
    for (const RunEntry& entry : entries_) writer.add(entry);
    return store::read_file(disk_, "run", writer.finish());
  }

  std::optional<Errc> failure_to_read(const Bytes& file) {
    disk_.overwrite("run", file);
    return failure_of([&] {
      const store::Run run(disk_, "run");
      std::size_t count = 0;
      std::uint64_t bucket = 0;
      for (auto some = run.read_on(bucket); !some.empty(); some = run.read_on(bucket)) count += some.size();
      EXPECT_EQ(count, entries_.size());
    });
  }

  MemoryDisk disk_;
  std::vector<RunEntry> entries_;
};

TEST_F(ForgedRuns, EntriesOutOfOrderAreDamage) {
  EXPECT_EQ(failure_to_read(written()), std::nullopt);
  std::swap(entries_[2], entries_[3]);
  EXPECT_EQ(failure_to_read(written()), Errc::damaged);
}

TEST_F(ForgedRuns, AnEntryInTheWrongBucketIsDamage) {
  // The writer has closed the first bucket by the time its last entry comes.
  std::swap(entries_[6], entries_[7]);
  EXPECT_EQ(failure_to_read(written()), Errc::damaged);
}

TEST_F(ForgedRuns, EntriesInNoBucketAreDamage) {
  Bytes file = written();
  const store::Bucket emptied{14, 0, ~std::uint64_t{2}};
  std::memcpy(&file[entries_.size() * sizeof(RunEntry) + 2 * sizeof emptied], &emptied, sizeof emptied);
  EXPECT_EQ(failure_to_read(file), Errc::damaged);
}

}  // namespace
}  // namespace headrace::test
