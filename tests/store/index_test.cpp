#include "store/chunks/index.hpp"

#include <gtest/gtest.h>

#include "store/chunks/pack_writer.hpp"
#include "store/disk/config.hpp"
#include "support/data.hpp"
#include "support/memory_disk.hpp"

namespace headrace::test {
namespace {

using store::Index;
using store::Slot;

Digest hash_number(std::uint64_t number) { return load<Digest>(random_bytes(32, number).data()); }

class IndexTest : public testing::Test {
 protected:
  IndexTest() { Store(disk_.handle(), {}).init(); }

  // As one save would. Chunk n holds the byte n.
  void add_chunks(std::uint64_t count) {
    store::Lease lease(disk_, store::Lease::Purpose::save);
    Index index(disk_, &lease);
    store::PackWriter writer(index, lease);
    for (const std::uint64_t end = total_ + count; total_ < end;) {
      std::vector<Slot> slots;
      Bytes bytes;
      for (std::uint32_t i = 0; i < 1000 && total_ < end; ++i, ++total_) {
        slots.push_back({hash_number(total_), i, 1, 1});
        bytes.push_back(static_cast<std::byte>(total_));
      }
      writer.append(slots, bytes);
    }
    writer.flush();
    index.merge_some();
    index.flush();
  }

  void expect_all_found(std::uint64_t step = 1) {
    Index index(disk_);
    for (std::uint64_t number = 0; number < total_; number += step) {
      const std::vector<store::Copy> copies = index.find(hash_number(number));
      ASSERT_EQ(copies.size(), 1) << number;
      std::byte byte{};
      disk_.open(copies[0].pack->name.path())->read(copies[0].slot.offset, {&byte, 1});
      ASSERT_EQ(byte, static_cast<std::byte>(number));
      ASSERT_TRUE(index.find(hash_number(total_ + number)).empty());
    }
  }

  MemoryDisk disk_;
  std::uint64_t total_ = 0;
};

TEST_F(IndexTest, RunsStayFewAndCompleteOverManySaves) {
  std::mt19937_64 random(1);
  for (int save = 0; save < 100; ++save) {
    add_chunks(1 + random_size(2000, random));
    ASSERT_LE(disk_.list("index").size(), 12);
  }
  expect_all_found();
}

TEST_F(IndexTest, ALongSaveWritesRunsAsItGoes) {
  add_chunks(400'000);
  EXPECT_GT(disk_.list("index").size(), 1);
  expect_all_found(97);
}

TEST_F(IndexTest, AbsentHashesRarelyTouchTheDisk) {
  add_chunks(20'000);
  int reads = 0;
  const auto counting =
      disk_.handle([&](const MemoryDisk::Operation& operation) { reads += operation.name == "read" ? 1 : 0; });
  Index index(*counting);
  for (std::uint64_t number = 0; number < 20'000; ++number) index.find(hash_number(total_ + number));
  EXPECT_LT(reads, 200);
}

TEST_F(IndexTest, NoFlippedBitInARunGivesAWrongAnswer) {
  add_chunks(40);
  const auto [path, whole] = *disk_.files("index").begin();
  for (std::size_t i = 0; i < whole.size(); i += 3) {
    Bytes bytes = whole;
    bytes[i] ^= static_cast<std::byte>(1 << i % 8);
    disk_.overwrite(path, bytes);
    expect_all_found();
  }
}

TEST_F(IndexTest, ALostIndexIsRebuiltByTheNextWriter) {
  add_chunks(500);
  add_chunks(500);
  for (const auto& [path, bytes] : disk_.files("index")) disk_.remove(path);
  expect_all_found();
  add_chunks(1);
  EXPECT_TRUE(Index(disk_).find(hash_number(7))[0].in_run);
}

}  // namespace
}  // namespace headrace::test
