#include "base/draft.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "base/error.hpp"
#include "base/token.hpp"

namespace headrace {

Draft::Draft(const PosixFile& folder, std::string_view label) : folder_(folder) {
  static const std::string token = random_token();
  static std::atomic<std::uint64_t> count = 0;
  name_ = fmt::format("{}{}{}-{}-{}", kPrefix, label, token, ::getpid(), count++);
}

Draft::~Draft() {
  if (!name_.empty()) ::unlinkat(folder_.fd(), name_.c_str(), 0);
}

void Draft::commit(const std::string& final_name, bool overwrite) {
  const int fd = folder_.fd();
  const auto move = [&](unsigned flags) { return ::renameat2(fd, name_.c_str(), fd, final_name.c_str(), flags) == 0; };
  bool moved = move(overwrite ? 0 : RENAME_NOREPLACE);
  if (!moved && errno == EINVAL) {
    // NFS and Lustre lack that flag, but have links. Where those are lacking too, the caller's own check has to do.
    if (::linkat(fd, name_.c_str(), fd, final_name.c_str(), 0) == 0) {
      moved = ::unlinkat(fd, name_.c_str(), 0) == 0;
    } else if (errno != EEXIST) {
      moved = move(0);
    }
  }
  if (!moved && errno == EISDIR) moved = ::unlinkat(fd, final_name.c_str(), AT_REMOVEDIR) == 0 && move(0);
  if (const int error = errno; !moved) fail_system("create", folder_.child_path(final_name), error);
  name_.clear();
}

}  // namespace headrace
