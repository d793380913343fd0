#include "store/save/describe.hpp"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"

namespace headrace::store {
namespace {

Timestamp to_timestamp(const timespec& time) { return {time.tv_sec, static_cast<std::uint32_t>(time.tv_nsec)}; }

EntryKind kind_of(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFDIR:
      return EntryKind::folder;
    case S_IFLNK:
      return EntryKind::symlink;
    case S_IFIFO:
      return EntryKind::pipe;
    case S_IFSOCK:
      return EntryKind::socket;
    case S_IFCHR:
      return EntryKind::character_device;
    case S_IFBLK:
      return EntryKind::block_device;
    default:
      return EntryKind::file;
  }
}

// For calls that give their length when the buffer is empty. Nothing where there is no such thing to read.
template <class Call>
std::optional<std::string> read_sized(const Call& call, const std::string& path) {
  while (true) {
    ssize_t size = call(nullptr, 0);
    std::string value(std::max<ssize_t>(size, 0), '\0');
    if (size > 0) size = call(value.data(), value.size());
    if (size >= 0) return value.substr(0, size);
    if (errno == ENOTSUP || errno == ENODATA) return std::nullopt;
    if (errno != ERANGE) fail_system("read the attributes of", path);
  }
}

template <class List, class Get>
std::vector<Attribute> read_attributes(const List& list, const Get& get, const std::string& path) {
  std::vector<Attribute> attributes;
  const std::string names = read_sized(list, path).value_or("");
  for (const char* name = names.c_str(); name < names.c_str() + names.size(); name += std::strlen(name) + 1) {
    const auto value = read_sized([&](char* into, std::size_t size) { return get(name, into, size); }, path);
    if (value && *name != '\0') attributes.push_back({name, *value});
  }
  std::sort(attributes.begin(), attributes.end());
  return attributes;
}

Entry describe_status(const struct stat& status, std::vector<Attribute> attributes) {
  Entry entry;
  entry.kind = kind_of(status.st_mode);
  entry.metadata = {status.st_mode & 07777, status.st_uid, status.st_gid, to_timestamp(status.st_mtim),
                    std::move(attributes)};
  entry.inode = {status.st_dev, status.st_ino};
  entry.linked = entry.kind != EntryKind::folder && status.st_nlink > 1;
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) {
    entry.major = major(status.st_rdev);
    entry.minor = minor(status.st_rdev);
  }
  if (entry.kind == EntryKind::file) {
    entry.content.size = status.st_size;
    entry.stamp = to_timestamp(status.st_ctim);
  }
  return entry;
}

}  // namespace

Entry describe(const std::string& path, const struct stat& status) {
  const auto list = [&](char* into, std::size_t size) { return ::llistxattr(path.c_str(), into, size); };
  const auto get = [&](const char* name, char* into, std::size_t size) {
    return ::lgetxattr(path.c_str(), name, into, size);
  };
  Entry entry = describe_status(status, read_attributes(list, get, path));
  if (entry.kind == EntryKind::symlink) {
    std::array<char, PATH_MAX> target{};
    const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
    if (size <= 0) fail_system("read the link", path, size == 0 ? EINVAL : errno);
    entry.target.assign(target.data(), size);
  }
  return entry;
}

Entry describe(const PosixFile& file, const struct stat& status) {
  const auto list = [&](char* into, std::size_t size) { return ::flistxattr(file.fd(), into, size); };
  const auto get = [&](const char* name, char* into, std::size_t size) {
    return ::fgetxattr(file.fd(), name, into, size);
  };
  return describe_status(status, read_attributes(list, get, file.path()));
}

bool is_unchanged(const Entry& entry, const struct stat& status) {
  return entry.inode == Inode{status.st_dev, status.st_ino} && entry.stamp == to_timestamp(status.st_ctim) &&
         entry.metadata.modified == to_timestamp(status.st_mtim) &&
         entry.content.size == static_cast<std::uint64_t>(status.st_size);
}

bool keeps_change_times(const PosixFile& on_file_system) {
  constexpr std::uint64_t kFuse = 0x65735546;
  constexpr std::uint64_t kExfat = 0x2011bab0;
  constexpr std::uint64_t kErofs = 0xe0f5e1e2;
  constexpr std::array<std::uint64_t, 11> kDoubtful = {
      kFuse,       kExfat,           kErofs,      MSDOS_SUPER_MAGIC, SQUASHFS_MAGIC, V9FS_MAGIC, ISOFS_SUPER_MAGIC,
      SYSFS_MAGIC, PROC_SUPER_MAGIC, TMPFS_MAGIC, RAMFS_MAGIC};
  struct statfs status {};
  return ::fstatfs(on_file_system.fd(), &status) == 0 &&
         std::find(kDoubtful.begin(), kDoubtful.end(), static_cast<std::uint32_t>(status.f_type)) == kDoubtful.end();
}

}  // namespace headrace::store
