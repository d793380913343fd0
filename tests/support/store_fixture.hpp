#pragma once

#include <map>
#include <set>
#include <string>

#include <gtest/gtest.h>

#include "headrace/store.hpp"
#include "support/data.hpp"
#include "support/memory_disk.hpp"

namespace headrace::test {

using Contents = std::map<std::string, Bytes>;

// The regular files below a folder, by relative path.
Contents read_contents(const std::filesystem::path& folder);

inline constexpr const char* kPassword = "open sesame";
// With the cheapest password, since the tests open stores thousands of times.
inline constexpr Protection kEncrypted{true, {}, 1};
inline constexpr Protection kWithParity{false, {3, 2}};
inline constexpr Protection kEncryptedWithParity{true, {3, 2}, 1};

std::string name_protection(const testing::TestParamInfo<Protection>& info);
#define TEST_EACH_PROTECTION(Suite)                                                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Protection{}, kEncrypted, kWithParity, kEncryptedWithParity), \
                           name_protection)

// A store in memory, and small trees on disk. 'a', 'b' and 'c' share some of their files. 'x', 'y' and 'z' hold one
// array that changes little, so that the later ones are saved as deltas.
class StoreTest : public testing::Test {
 protected:
  StoreTest();

  static Store open(std::shared_ptr<MemoryDisk> disk);

  SaveReport save(const std::shared_ptr<MemoryDisk>& disk, char tree, const std::string& name,
                  bool replace = false) const;
  // Which tree the snapshot restores as exactly, or '?'.
  char restored_tree(const std::shared_ptr<MemoryDisk>& disk, const std::string& name) const;
  // The same for every snapshot. Also expects the store to verify.
  [[nodiscard]] std::map<std::string, char> state_of(const std::shared_ptr<MemoryDisk>& disk) const;

  [[nodiscard]] std::filesystem::path source(char tree) const { return sources_ / std::string(1, tree) / "tree"; }

  const std::shared_ptr<MemoryDisk> disk_ = std::make_shared<MemoryDisk>();

 private:
  TempFolder sources_;
  std::map<char, Contents> contents_;
};

// Which tree each snapshot holds, by its name.
using Trees = std::map<std::string, char>;

}  // namespace headrace::test
