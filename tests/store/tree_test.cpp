#include <map>
#include <set>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "kernels/host/blake3.hpp"
#include "store/tree/browse.hpp"
#include "support/data.hpp"

namespace headrace::test {
namespace {

using store::Entry;
using store::Ref;

class Trees : public testing::Test {
 protected:
  Ref build_list(const std::vector<Ref>& refs) {
    store::ListBuilder builder(put_);
    for (const Ref& ref : refs) builder.add(ref);
    return builder.finish();
  }

  Ref build_folder(const std::vector<Entry>& entries) {
    store::FolderBuilder builder(put_);
    for (const Entry& entry : entries) builder.add(entry);
    return builder.finish();
  }

  // Each level holds the one below twice, and the lowest holds one file.
  Ref doubling_folders(int levels, const Ref& content) {
    Ref folder = build_folder({{.name = "file", .content = content}});
    for (int level = 0; level < levels; ++level) {
      folder = build_folder({{"a", EntryKind::folder, {}, folder}, {"b", EntryKind::folder, {}, folder}});
    }
    return folder;
  }

  Ref random_chunk() { return {load<Digest>(random_bytes(32, random_()).data()), 1 + random_() % 131072, Ref::kChunk}; }

  Entry random_entry(std::size_t index) {
    const auto word = [&] { return static_cast<std::uint32_t>(random_size(UINT32_MAX, random_)); };
    const auto time = [&] {
      return Timestamp{static_cast<std::int64_t>(random_()) >> random_() % 64, word() % 1'000'000'000};
    };
    Entry entry{fmt::format("{:08}\n\xff", index),
                static_cast<EntryKind>(random_() % 8),
                {word() & 07777, word(), word(), time(), {}}};
    if (random_() % 4 == 0) entry.metadata.attributes = {{"user.a", ""}, {"user.b", std::string(word() % 300, '\0')}};
    if (entry.kind == EntryKind::file || entry.kind == EntryKind::folder) entry.content = random_chunk();
    if (entry.kind == EntryKind::symlink || entry.kind == EntryKind::unsaved) entry.target = "../\xfe";
    if (entry.kind == EntryKind::block_device) entry.minor = word();
    entry.linked = random_() % 2 == 0;
    if (random_() % 2 == 0) entry.stamp = time();
    if (entry.linked || entry.stamp) entry.inode = {random_(), random_()};
    return entry;
  }

  std::mt19937_64 random_{1};
  std::map<Digest, Bytes> chunks_;
  std::size_t new_bytes_ = 0;
  const store::PutChunk put_ = [this](const Bytes& bytes) {
    const Digest hash = blake3::hash(bytes);
    if (chunks_.emplace(hash, bytes).second) new_bytes_ += bytes.size();
    return hash;
  };
  const store::GetChunk get_ = [this](const Digest& hash) {
    if (!chunks_.contains(hash)) throw Error(Errc::damaged, "no such chunk");
    return chunks_[hash];
  };
};

TEST_F(Trees, AListOfAnyLengthReadsBack) {
  for (int round = 0; round < 200; ++round) {
    const Ref repeat = random_chunk();
    std::vector<Ref> refs(round < 20 ? round : random_size(40'000, random_));
    for (Ref& ref : refs) {
      ref = round % 3 == 0 ? repeat : random_() % 9 == 0 ? Ref{{}, 1 + random_() % (1ULL << 40)} : random_chunk();
    }
    std::vector<Ref> read;
    store::walk_list(get_, build_list(refs), [&](const Ref& ref) {
      if (!ref.is_node()) read.push_back(ref);
      return true;
    });
    ASSERT_TRUE(read == refs) << refs.size();
  }
}

TEST_F(Trees, AnInsertionIntoTheListOfAHugeFileWritesLittle) {
  std::vector<Ref> refs(300'000);
  for (Ref& ref : refs) ref = random_chunk();
  build_list(refs);
  for (int round = 0; round < 5; ++round) {
    refs.insert(refs.begin() + static_cast<std::ptrdiff_t>(random_() % refs.size()), random_chunk());
    new_bytes_ = 0;
    build_list(refs);
    EXPECT_LT(new_bytes_, 60'000);
  }
}

TEST_F(Trees, AFolderReadsBackAndLosesAnEntryCheaply) {
  std::vector<Entry> entries;
  entries.reserve(50'000);
  for (std::size_t i = 0; i < 50'000; ++i) entries.push_back(random_entry(i));
  EXPECT_TRUE(store::read_folder(get_, build_folder(entries)) == entries);
  entries.erase(entries.begin() + 1234);
  new_bytes_ = 0;
  EXPECT_TRUE(store::read_folder(get_, build_folder(entries)) == entries);
  EXPECT_LT(new_bytes_, 150'000);
}

TEST_F(Trees, NamesThatCouldLeadOutOfAFolderAreDamage) {
  for (const std::string& name : std::vector<std::string>{"", ".", "..", "a/b", "/etc", {"a\0b", 3}}) {
    EXPECT_EQ(failure_of([&] { store::read_folder(get_, build_folder({{name}})); }), Errc::damaged) << name;
  }
  EXPECT_EQ(failure_of([&] {
              store::read_folder(get_, build_folder({{"a", EntryKind::pipe}, {"a", EntryKind::folder}}));
            }),
            Errc::damaged);
}

TEST_F(Trees, AKindFromALaterVersionIsRefusedAsSuch) {
  EXPECT_EQ(failure_of([&] {
              store::read_folder(get_, build_folder({{"novel", static_cast<EntryKind>(9)}}));
            }),
            Errc::unsupported);
}

TEST_F(Trees, GarbledFoldersAreRefusedOrHarmless) {
  const Ref folder = build_folder({random_entry(0), random_entry(1), random_entry(2), random_entry(3)});
  const Bytes whole = chunks_[folder.hash];
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    Bytes bytes = whole;
    bytes[random_() % bytes.size()] = static_cast<std::byte>(random_());
    if (round % 4 == 0) bytes.resize(1 + random_() % bytes.size());
    const auto reading = [&] {
      const auto level = static_cast<std::uint8_t>(round % 5 == 0 ? 2 : 1);
      for (const Entry& entry : store::read_folder(get_, {put_(bytes), bytes.size(), level})) {
        EXPECT_EQ(entry.name.find('/'), std::string::npos);
      }
    };
    refused += failure_of(reading) ? 1 : 0;
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(Trees, OnlyAnArrayHasANameLongerThanAPath) {
  const auto reading = [&](std::size_t size, EntryKind kind) {
    const Entry entry{.name = std::string(size, 'n'), .kind = kind, .sharding = {DType::uint8, {0}, {}}};
    return failure_of([&] { store::read_folder(get_, build_folder({entry})); });
  };
  EXPECT_EQ(reading(4096, EntryKind::folder), std::nullopt);
  EXPECT_EQ(reading(4097, EntryKind::folder), Errc::damaged);
  EXPECT_EQ(reading(4097, EntryKind::array), std::nullopt);
}

TEST_F(Trees, TheChunksOfWhatIsSharedAreWalkedOnce) {
  Ref list{put_(Bytes(1)), 1, Ref::kChunk};
  for (int level = 0; level < 20; ++level) list = build_list({list, list, list, list});
  std::set<Digest> visited;
  int visits = 0;
  store::walk_chunks(get_, doubling_folders(100, list), [&](const Ref& ref) {
    visited.insert(ref.hash);
    if (++visits > 1000) throw std::logic_error("it takes every path");
  });
  EXPECT_EQ(visited.size(), chunks_.size());
}

TEST_F(Trees, ATreeWithMorePathsThanAWalkCouldTakeIsSoonRefused) {
  const Ref root = doubling_folders(31, {});
  int paths = 0;
  const auto count = [&](const auto&... /*path*/) {
    if (++paths > 100'000) throw std::logic_error("it goes on");
  };
  EXPECT_EQ(failure_of([&] { store::walk_tree(get_, root, count); }), Errc::unsupported);
  EXPECT_EQ(failure_of([&] { store::diff_trees(get_, root, {}, count); }), Errc::unsupported);
  EXPECT_EQ(failure_of([&] { store::diff_trees(get_, {}, root, count); }), Errc::unsupported);
}

TEST_F(Trees, ATreeThatRepeatsItselfWithinTheLimitIsWalkedWhole) {
  std::set<std::string> paths;
  store::walk_tree(get_, doubling_folders(14, {}),
                   [&](const std::string& path, const Entry& /*entry*/) { paths.insert(path); });
  EXPECT_EQ(paths.size(), 3 * (1 << 14) - 2);
  EXPECT_EQ(*paths.rbegin(), "b/b/b/b/b/b/b/b/b/b/b/b/b/b/file");
}

// Rows beside columns: a sweep along either dimension would compare a billion pairs.
TEST(Shardings, AnyLayoutIsCheckedInLinearTime) {
  constexpr std::uint64_t kSide = 50'000;
  store::Sharding sharding{DType::uint8, {kSide, 2 * kSide}, {}};
  for (std::uint64_t row = 0; row < kSide; ++row) sharding.shards.push_back({{row, 0}, {1, kSide}});
  for (std::uint64_t column = kSide; column < 2 * kSide; ++column) sharding.shards.push_back({{0, column}, {kSide, 1}});
  EXPECT_EQ(sharding.fault(), std::nullopt);
  // The volumes still add up.
  --sharding.shards.back().offset[1];
  EXPECT_EQ(sharding.fault(), "its shards overlap or leave a gap");
  sharding.shards.pop_back();
  EXPECT_EQ(sharding.fault(), "its shards overlap or leave a gap");
}

}  // namespace
}  // namespace headrace::test
