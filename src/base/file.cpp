#include "base/file.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <utility>

#include "base/error.hpp"

namespace headrace {
namespace {

template <class Call>
auto retrying(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int open_at(int folder, const std::string& name, int flags, mode_t mode, const std::string& path) {
  const int fd = retrying([&] { return ::openat(folder, name.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode); });
  if (fd < 0) fail_system((flags & O_CREAT) != 0 ? "create" : "open", path);
  return fd;
}

}  // namespace

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty() && !name.empty() && path.back() != '/') path += '/';
  return path += name;
}

PosixFile::PosixFile(PosixFile&& other) noexcept
    : fd_(std::exchange(other.fd_, -1)), owned_(other.owned_), path_(std::move(other.path_)) {}

PosixFile& PosixFile::operator=(PosixFile&& other) noexcept {
  std::swap(fd_, other.fd_);
  std::swap(owned_, other.owned_);
  std::swap(path_, other.path_);
  return *this;
}

PosixFile::~PosixFile() {
  if (fd_ >= 0 && owned_) ::close(fd_);
}

PosixFile PosixFile::open(const std::string& path, int flags, mode_t mode) {
  PosixFile folder(AT_FDCWD, {});
  std::size_t start = 0;
  while (path.size() - start >= PATH_MAX) {
    const std::size_t slash = path.rfind('/', start + PATH_MAX - 1);
    if (slash == std::string::npos || slash <= start) break;
    folder = PosixFile(open_at(folder.fd_, path.substr(start, slash - start), O_PATH | O_DIRECTORY, 0, path), {});
    start = std::min(path.find_first_not_of('/', slash), path.size());
  }
  return {open_at(folder.fd_, path.substr(start), flags, mode, path), path};
}

PosixFile PosixFile::open_child(const std::string& name, int flags, mode_t mode) const {
  const std::string path = child_path(name);
  return {open_at(fd_, name, flags, mode, path), path};
}

PosixFile PosixFile::reopen(int flags) const {
  return {open_at(AT_FDCWD, fmt::format("/proc/self/fd/{}", fd_), flags, 0, path_), path_};
}

PosixFile PosixFile::duplicate(int fd, std::string path) {
  const int copy = ::fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) fail_system("open", path);
  return {copy, std::move(path)};
}

PosixFile PosixFile::borrow(int fd, std::string path) {
  PosixFile file(fd, std::move(path));
  file.owned_ = false;
  return file;
}

std::string PosixFile::child_path(std::string_view name) const { return join_path(path_, name); }

std::string PosixFile::short_child_path(std::string_view name) const {
  std::string path = child_path(name);
  return path.size() < PATH_MAX ? path : fmt::format("/proc/self/fd/{}/{}", fd_, name);
}

struct stat PosixFile::status() const {
  struct stat status {};
  if (::fstat(fd_, &status) != 0) fail_system("examine", path_);
  return status;
}

std::optional<struct stat> PosixFile::child_status(const std::string& name) const {
  struct stat status {};
  if (::fstatat(fd_, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (const int error = errno; error != ENOENT) fail_system("examine", child_path(name), error);
  return std::nullopt;
}

std::vector<std::string> PosixFile::children() const {
  PosixFile copy(::fcntl(fd_, F_DUPFD_CLOEXEC, 0), {});
  if (copy.fd_ < 0) fail_system("list", path_);
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::fdopendir(copy.fd_), &::closedir);
  if (!folder) fail_system("list", path_);
  copy.fd_ = -1;
  ::rewinddir(folder.get());

  std::vector<std::string> names;
  while (true) {
    errno = 0;
    const dirent* entry = ::readdir(folder.get());  // NOLINT(concurrency-mt-unsafe): the stream is ours alone.
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) fail_system("list", path_);
  // A name that is removed and made again during a listing may come twice.
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

void PosixFile::read_at(std::uint64_t offset, std::span<std::byte> into) const {
  if (const std::size_t got = read_up_to(offset, into); got < into.size()) {
    fail(Errc::truncated, "read {}: got {} of {} bytes at offset {}", path_, got, into.size(), offset);
  }
}

std::size_t PosixFile::read_up_to(std::uint64_t offset, std::span<std::byte> into) const {
  std::size_t got = 0;
  while (got < into.size()) {
    const ssize_t count =
        retrying([&] { return ::pread(fd_, into.data() + got, into.size() - got, static_cast<off_t>(offset + got)); });
    if (count < 0) fail_system("read", path_);
    if (count == 0) break;
    got += count;
  }
  return got;
}

std::size_t PosixFile::read(std::span<std::byte> into) const {
  std::size_t got = 0;
  while (got < into.size()) {
    const ssize_t count = retrying([&] { return ::read(fd_, into.data() + got, into.size() - got); });
    if (count < 0) fail_system("read", path_);
    if (count == 0) break;
    got += count;
  }
  return got;
}

void PosixFile::write_at(std::uint64_t offset, ByteView bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        retrying([&] { return ::pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
    if (count <= 0) fail_system("write", path_, count == 0 ? ENOSPC : errno);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void PosixFile::reserve(std::uint64_t size) const {
  if (::fallocate(fd_, 0, 0, static_cast<off_t>(size)) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    const int error = errno;
    fail_system(fmt::format("find {} bytes for", size), path_, error);
  }
}

void PosixFile::sync() const {
  if (retrying([&] { return ::fsync(fd_); }) == 0) return;
  // Some network file systems cannot sync a folder, because they have written its changes already.
  const int error = errno;
  if (error != EINVAL || !S_ISDIR(status().st_mode)) fail_system("sync", path_, error);
}

void PosixFile::close() {
  if (::close(std::exchange(fd_, -1)) != 0 && errno != EINTR) fail_system("close", path_);
}

}  // namespace headrace
