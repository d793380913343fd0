#include "base/draft.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <thread>

#include <gtest/gtest.h>

#include "support/data.hpp"

namespace headrace::test {
namespace {

// From now on this thread's renames take no flags, as on NFS and Lustre.
bool refuse_rename_flags() {
  std::array<sock_filter, 6> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[4])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{rules.size(), rules.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

void expect_to_overwrite_only_when_told() {
  const TempFolder folder;
  const PosixFile opened = PosixFile::open(folder.path(), O_PATH | O_DIRECTORY);
  const auto commit = [&](std::uint64_t seed, bool overwrite) {
    Draft draft(opened);
    put_file(folder / draft.name(), random_bytes(8, seed));
    return failure_of([&] { draft.commit("final", overwrite); });
  };
  EXPECT_EQ(commit(1, false), std::nullopt);
  EXPECT_EQ(commit(2, false), Errc::already_exists);
  EXPECT_EQ(get_file(folder / "final"), random_bytes(8, 1));
  EXPECT_EQ(commit(3, true), std::nullopt);
  EXPECT_EQ(get_file(folder / "final"), random_bytes(8, 3));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(Draft, OverwritesOnlyWhenTold) { expect_to_overwrite_only_when_told(); }

TEST(Draft, OverwritesOnlyWhenToldWhereRenamesTakeNoFlags) {
  const std::jthread own([] {
    if (!refuse_rename_flags()) GTEST_SKIP() << "this kernel has no seccomp filters";
    expect_to_overwrite_only_when_told();
  });
}

}  // namespace
}  // namespace headrace::test
