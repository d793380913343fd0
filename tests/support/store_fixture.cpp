#include "support/store_fixture.hpp"

#include "formats/npy.hpp"

namespace headrace::test {

namespace fs = std::filesystem;

Contents read_contents(const fs::path& folder) {
  Contents contents;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) contents[entry.path().lexically_relative(folder)] = get_file(entry.path());
  }
  return contents;
}

std::string name_protection(const testing::TestParamInfo<Protection>& info) {
  const bool has_parity = info.param.parity != Parity{};
  return info.param.encrypted ? (has_parity ? "both" : "encrypted") : (has_parity ? "parity" : "plain");
}

StoreTest::StoreTest() {
  const Bytes common = random_bytes(140'000, 1);
  const Bytes of_a_and_c = random_bytes(20'000, 2);
  for (const char tree : {'a', 'b', 'c'}) {
    put_file(source(tree) / "common", common);
    put_file(source(tree) / "sub/own", repeated(random_bytes(15'000, tree), 2));
    if (tree != 'b') put_file(source(tree) / "sub/pair", of_a_and_c);
  }
  Bytes numbers = random_bytes(72'000, 3);
  for (const char tree : {'x', 'y', 'z'}) {
    for (auto i = static_cast<std::size_t>(tree - 'x'); i < numbers.size(); i += 6) numbers[i] ^= std::byte{1};
    put_file(source(tree) / "weights.npy", joined({formats::npy_header(DType::uint16, {numbers.size() / 2}), numbers}));
  }
  for (const char tree : std::string("abcxyz")) contents_[tree] = read_contents(source(tree).parent_path());
}

Store StoreTest::open(std::shared_ptr<MemoryDisk> disk) {
  return {std::move(disk), {.threads = 2}, {.ask = [](bool) { return kPassword; }}};
}

SaveReport StoreTest::save(const std::shared_ptr<MemoryDisk>& disk, char tree, const std::string& name,
                           bool replace) const {
  return open(disk).save({source(tree)}, {.name = name, .replace = replace});
}

char StoreTest::restored_tree(const std::shared_ptr<MemoryDisk>& disk, const std::string& name) const {
  const TempFolder destination;
  const RestoreReport report = open(disk).restore(name, destination.path());
  const Contents restored = read_contents(destination.path());
  for (const auto& [tree, contents] : contents_) {
    if (report.damaged.empty() && contents == restored) return tree;
  }
  return '?';
}

Trees StoreTest::state_of(const std::shared_ptr<MemoryDisk>& disk) const {
  Trees state;
  for (const SnapshotInfo& snapshot : open(disk).list()) state[snapshot.name] = restored_tree(disk, snapshot.name);
  const VerifyReport report = open(disk).verify();
  for (const Problem& problem : report.damaged) ADD_FAILURE() << problem.reason;
  for (const Loss& loss : report.lost) ADD_FAILURE() << "lost " << loss.snapshot << ':' << loss.path;
  return state;
}

}  // namespace headrace::test
