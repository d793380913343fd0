#include "kernels/host/blake3.hpp"
#include "kernels/xet.hpp"
#include "support/store_fixture.hpp"

namespace headrace::test {
namespace {

using Disk = std::shared_ptr<MemoryDisk>;

class Passwords : public StoreTest {
 protected:
  static std::optional<Errc> failure_to_list(const Disk& disk, const Credentials& credentials) {
    return failure_of([&] { (void)Store(disk, {}, credentials).list(); });
  }
};

TEST_F(Passwords, NoNameContentOrHashShowsInAFileOrAPath) {
  const Bytes own = get_file(source('a') / "sub/pair");
  const Digest hash = blake3::hash(own, xet::kChunkKey);
  const std::string name_hash = to_hex(blake3::hash(bytes_of("secret-name"))).substr(0, 32);
  const std::vector<ByteView> secrets{ByteView(own).first(16), std::as_bytes(std::span(hash.bytes)),
                                      bytes_of("secret-name"), bytes_of(name_hash)};
  for (const bool encrypted : {false, true}) {
    const Disk disk = std::make_shared<MemoryDisk>();
    open(disk).init({encrypted, {3, 2}, 10});
    save(disk, 'a', "secret-name");
    Bytes all;
    for (const auto& [path, bytes] : disk->files()) all = joined({all, bytes_of(path), bytes});
    for (const ByteView secret : secrets) {
      EXPECT_EQ(std::search(all.begin(), all.end(), secret.begin(), secret.end()) == all.end(), encrypted)
          << hex(secret);
    }
  }
}

TEST_F(Passwords, TheSameRecordIsWrittenDifferentlyEachTime) {
  open(disk_).init(kEncrypted);
  save(disk_, 'a', "one");
  const Contents twins = disk_->files("snapshots");
  const Bytes& first = twins.begin()->second;
  const Bytes& second = twins.rbegin()->second;
  ASSERT_EQ(first.size(), second.size());
  for (std::size_t at = 0; at + 8 <= first.size(); at += 8)
    EXPECT_NE(load<std::uint64_t>(&first[at]), load<std::uint64_t>(&second[at]));
}

TEST_F(Passwords, AWrongOneOrNoneIsRefusedBeforeAnythingIsWritten) {
  open(disk_).init(kEncrypted);
  const Disk read_only = disk_->handle([](const MemoryDisk::Operation& operation) { EXPECT_FALSE(operation.writes); });
  for (const Credentials& credentials : {Credentials{}, Credentials{"wrong"}}) {
    const Store store(read_only, {}, credentials);
    EXPECT_EQ(failure_of([&] { store.save({source('a')}); }), Errc::wrong_password);
    EXPECT_EQ(failure_of([&] { store.gc(); }), Errc::wrong_password);
    EXPECT_EQ(failure_of([&] { (void)store.repair(); }), Errc::wrong_password);
    EXPECT_EQ(failure_of([&] { store.init(); }), Errc::already_exists);
    EXPECT_TRUE(store.protection().encrypted);
  }
}

TEST_F(Passwords, OneThatIsGivenComesBeforeTheEnvironmentAndThatBeforeAsking) {
  open(disk_).init(kEncrypted);
  int asked = 0;
  const Credentials asking{.ask = [&](bool) { return ++asked == 1 ? "a slip" : kPassword; }};
  const Store store(disk_, {}, asking);
  EXPECT_EQ(failure_of([&] { (void)store.list(); }), Errc::wrong_password);
  store.save({source('a')});
  store.gc();
  EXPECT_EQ(asked, 2);
  const ScopedVariable variable("HEADRACE_PASSWORD", kPassword);
  EXPECT_EQ(failure_to_list(disk_, {"wrong"}), Errc::wrong_password);
  EXPECT_EQ(failure_to_list(disk_, asking), std::nullopt);
  EXPECT_EQ(asked, 2);
}

TEST_F(Passwords, OneThatIsGivenNeverLeadsToAStoreInTheClear) {
  Store(disk_, {}, {kPassword}).save({source('a')}, {.name = "one"});
  EXPECT_TRUE(open(disk_).protection().encrypted);
  const Disk plain = std::make_shared<MemoryDisk>();
  save(plain, 'a', "one");
  EXPECT_EQ(failure_to_list(plain, {kPassword}), Errc::wrong_password);
}

TEST_F(Passwords, AStoreThatAnotherCreatesFirstWithoutEncryptionIsRefused) {
  bool raced = false;
  const Disk slow = disk_->handle([&](const MemoryDisk::Operation& operation) {
    if (operation.name == "create" && !std::exchange(raced, true)) open(disk_).init();
  });
  EXPECT_EQ(failure_of([&] { open(slow).init(kEncrypted); }), Errc::already_exists);
}

TEST_F(Passwords, AHandleFollowsItsFolderToANewStore) {
  const Store store = open(disk_);
  for (const Protection& protection : {kEncrypted, kEncryptedWithParity, Protection{}}) {
    for (const std::string& name : disk_->list("")) store::remove_tree(*disk_, name);
    open(disk_).init(protection);
    store.save({source('a')}, {.name = "one"});
    EXPECT_EQ(state_of(disk_), (Trees{{"one", 'a'}}));
  }
}

TEST_F(Passwords, ACopyIntoANewStoreIsProtectedAlike) {
  open(disk_).init(kEncryptedWithParity);
  save(disk_, 'a', "one");
  const Disk other = std::make_shared<MemoryDisk>();
  open(disk_).copy("one", Store(other, {}, {"another"}));
  const Store copied(other, {}, {"another"});
  EXPECT_TRUE(copied.protection().encrypted && copied.protection().parity == kWithParity.parity);
  const Disk plain = std::make_shared<MemoryDisk>();
  open(plain).init();
  EXPECT_EQ(failure_of([&] { copied.copy("one", open(plain)); }), Errc::invalid_argument);
  copied.copy("one", open(plain), {.decrypt = true});
  EXPECT_EQ(state_of(plain), (Trees{{"one", 'a'}}));
}

TEST_F(Passwords, WhatIsImpossibleCreatesNothing) {
  for (const Protection& protection : {Protection{false, {0, 1}},
                                       {false, {1, 0}},
                                       {false, {255, 2}},
                                       {false, {UINT32_MAX, 2}},
                                       {true, {}, 0},
                                       {true, {}, 21}}) {
    EXPECT_EQ(failure_of([&] { open(disk_).init(protection); }), Errc::invalid_argument);
  }
  EXPECT_EQ(failure_of([&] { Store(disk_, {}).init(kEncrypted); }), Errc::wrong_password);
  EXPECT_EQ(failure_to_list(disk_, {""}), Errc::invalid_argument);
  EXPECT_FALSE(disk_->status(""));
}

}  // namespace
}  // namespace headrace::test
