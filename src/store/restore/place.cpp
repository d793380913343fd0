#include "store/restore/place.hpp"

#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <system_error>

#include "base/error.hpp"

namespace headrace::store {
namespace {

// An open file, or a child that cannot be opened without side effects.
struct Subject {
  const PosixFile& file;
  std::string child;

  [[nodiscard]] int flags() const { return child.empty() ? AT_EMPTY_PATH : AT_SYMLINK_NOFOLLOW; }
  [[nodiscard]] struct stat status() const {
    return child.empty() ? file.status() : file.child_status(child).value_or(file.status());
  }
  [[nodiscard]] bool set_owner(uid_t uid, gid_t gid) const {
    return ::fchownat(file.fd(), child.c_str(), uid, gid, flags()) == 0;
  }
  [[nodiscard]] bool set_attribute(const Attribute& attribute) const {
    const auto& [name, value] = attribute;
    return (child.empty()
                ? ::fsetxattr(file.fd(), name.c_str(), value.data(), value.size(), 0)
                : ::lsetxattr(file.short_child_path(child).c_str(), name.c_str(), value.data(), value.size(), 0)) == 0;
  }
  void remove_attribute(const char* name) const {
    child.empty() ? ::fremovexattr(file.fd(), name) : ::lremovexattr(file.short_child_path(child).c_str(), name);
  }
  [[nodiscard]] bool set_mode(mode_t mode) const {
    if (child.empty()) return ::fchmod(file.fd(), mode) == 0;
    if (::fchmodat(file.fd(), child.c_str(), mode, flags()) == 0) return true;
    // The C library needs /proc for that flag.
    return errno == ENOTSUP && !S_ISLNK(status().st_mode) && ::fchmodat(file.fd(), child.c_str(), mode, 0) == 0;
  }
  [[nodiscard]] bool set_time(Timestamp time) const {
    const std::array<timespec, 2> times = {timespec{0, UTIME_OMIT}, timespec{time.seconds, time.nanoseconds}};
    return (child.empty() ? ::futimens(file.fd(), times.data())
                          : ::utimensat(file.fd(), child.c_str(), times.data(), flags())) == 0;
  }
};

void warn_refused(Tally& tally, const Place& place, std::string_view what, int error = errno) {
  tally.warn(place.path, fmt::format("could not {}: {}", what, std::generic_category().message(error)));
}

// In this order: a change of owner clears capabilities and set-id bits, and attributes need a writable mode.
void apply(const Subject& subject, const Place& place, Tally& tally) {
  const Metadata& metadata = place.entry.metadata;
  mode_t mode = metadata.mode;
  if (!subject.set_owner(metadata.uid, metadata.gid)) {
    if (::geteuid() == 0) warn_refused(tally, place, "set the owner");
    // A program must not come back running as somebody other than its owner.
    const bool group_kept = subject.set_owner(-1, metadata.gid);
    if (place.entry.kind == EntryKind::file && metadata.uid != ::geteuid()) mode &= ~S_ISUID;
    if (place.entry.kind == EntryKind::file && !group_kept) mode &= ~S_ISGID;
  }
  // What is made in a folder with a default access list inherits one, and maybe a mode that shuts its owner out.
  const bool is_symlink = place.entry.kind == EntryKind::symlink;
  if (!is_symlink) subject.remove_attribute("system.posix_acl_access");
  if (place.entry.kind == EntryKind::folder) subject.remove_attribute("system.posix_acl_default");
  if (!is_symlink && !metadata.attributes.empty()) (void)subject.set_mode(0700);
  // An access list sets the mode too, so it goes after the others; they are sorted, and "system" precedes "user".
  std::for_each(metadata.attributes.rbegin(), metadata.attributes.rend(), [&](const Attribute& attribute) {
    if (subject.set_attribute(attribute)) return;
    const int error = errno;
    warn_refused(tally, place, "set the attribute " + attribute.name, error);
  });
  if (!is_symlink && !subject.set_mode(mode)) warn_refused(tally, place, "set the mode");
  if (!subject.set_time(metadata.modified)) return warn_refused(tally, place, "set the time");
  // A time that the file system cannot hold is changed without an error.
  const std::int64_t seconds = metadata.modified.seconds;
  if ((seconds < 0 || seconds > INT32_MAX) && subject.status().st_mtime != seconds) {
    warn_refused(tally, place, "set the time", EOVERFLOW);
  }
}

mode_t node_type(EntryKind kind) {
  if (kind == EntryKind::pipe) return S_IFIFO;
  if (kind == EntryKind::socket) return S_IFSOCK;
  return kind == EntryKind::block_device ? S_IFBLK : S_IFCHR;
}

}  // namespace

void apply_metadata(const PosixFile& file, const Place& place, Tally& tally) { apply({file, {}}, place, tally); }

PosixFile enter_folder(const PosixFile& parent, const std::string& name, bool overwrite) {
  const auto make = [&] { return ::mkdirat(parent.fd(), name.c_str(), 0700) == 0; };
  if (!make()) {
    const int error = errno;
    const std::optional<struct stat> there = parent.child_status(name);
    if (there && S_ISDIR(there->st_mode)) {
      // If it is not ours to change, writing there fails with the better message.
      if ((there->st_mode & 0700) != 0700) (void)Subject{parent, name}.set_mode((there->st_mode & 07777) | 0700);
    } else if (!there || !overwrite || ::unlinkat(parent.fd(), name.c_str(), 0) != 0 || !make()) {
      fail_system("create", parent.child_path(name), error);
    }
  }
  return parent.open_child(name, kOpenFolder);
}

bool place_special(const Place& place, bool overwrite, Tally& tally) {
  const Entry& entry = place.entry;
  const PosixFile& folder = *place.folder;
  Draft draft(folder);
  const int result = entry.kind == EntryKind::symlink
                         ? ::symlinkat(entry.target.c_str(), folder.fd(), draft.name().c_str())
                         : ::mknodat(folder.fd(), draft.name().c_str(), node_type(entry.kind) | 0600,
                                     makedev(entry.major, entry.minor));
  if (const int error = errno; result != 0) {
    if (error != EPERM && error != ENOTSUP) fail_system("create", folder.child_path(entry.name), error);
    warn_refused(tally, place, "create it", error);
    return false;
  }
  apply({folder, draft.name()}, place, tally);
  draft.commit(entry.name, overwrite);
  return true;
}

bool place_hard_link(const Place& place, const PosixFile& first_folder, const std::string& first_name, bool overwrite) {
  Draft draft(*place.folder);
  if (::linkat(first_folder.fd(), first_name.c_str(), place.folder->fd(), draft.name().c_str(), 0) != 0) return false;
  draft.commit(place.entry.name, overwrite);
  return true;
}

}  // namespace headrace::store
