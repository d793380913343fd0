#include <unistd.h>

#include <cstdio>
#include <tuple>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/sizes.hpp"
#include "base/trace.hpp"
#include "store/disk/disk.hpp"
#include "store/disk/layout.hpp"

namespace headrace::store {
namespace {

class PosixInput final : public Disk::Input {
 public:
  // O_NONBLOCK, or a pipe in a file's place would hang the reader.
  explicit PosixInput(const std::string& path)
      : file_(PosixFile::open(path, O_RDONLY | O_NONBLOCK)), size_(file_.status().st_size) {}

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> into) const override { file_.read_at(offset, into); }

 private:
  PosixFile file_;
  std::uint64_t size_;
};

class PosixOutput final : public Disk::Output {
 public:
  explicit PosixOutput(PosixFile file) : file_(std::move(file)) {}

  void append(ByteView bytes) override {
    const TraceScope trace("write", bytes.size());
    file_.write_at(size_, bytes);
    size_ += bytes.size();
    // Keeps the disk busy while later bytes are being made, so that little is left for the sync. Whole pages only: a
    // page on its way to the disk may hold up the next write to it.
    if (const std::uint64_t whole = size_ / (2 * kMiB) * (2 * kMiB); whole > started_) {
      ::sync_file_range(file_.fd(), static_cast<off_t>(started_), static_cast<off_t>(whole - started_),
                        SYNC_FILE_RANGE_WRITE);
      started_ = whole;
    }
  }

  void finish() override {
    const TraceScope trace("sync", size_);
    file_.sync();
    file_.close();
  }

 private:
  PosixFile file_;
  std::uint64_t size_ = 0;
  std::uint64_t started_ = 0;
};

void sync_path(const std::string& folder) {
  const TraceScope trace("sync folder");
  PosixFile::open(folder, O_RDONLY | O_DIRECTORY).sync();
}

void make_durable_folder(std::filesystem::path folder, mode_t mode) {
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::filesystem::path parent = folder.has_parent_path() ? folder.parent_path() : ".";
  if (::access(parent.c_str(), F_OK) != 0 && errno == ENOENT) make_durable_folder(parent, 0777);
  if (::mkdir(folder.c_str(), mode) != 0 && errno != EEXIST) fail_system("create", folder.native());
  // A parent may let us in without letting us read it.
  succeeds_unless(Errc::permission_denied, [&] { sync_path(parent); });
}

struct Access {
  // A file system without owners or modes may refuse, which does no harm.
  void grant(const PosixFile& file, mode_t mask) const {
    std::ignore = ::fchown(file.fd(), ::geteuid() == 0 ? uid : -1, gid);
    ::fchmod(file.fd(), mode & mask);
  }

  mode_t mode;
  uid_t uid;
  gid_t gid;
};

class PosixDisk final : public Disk {
 public:
  explicit PosixDisk(std::string root) : root_(std::move(root)) {}

  [[nodiscard]] const std::string& location() const override { return root_; }

  std::optional<Status> status(const std::string& path) override {
    const std::string full = at(path);
    struct stat status {};
    if (::stat(full.c_str(), &status) == 0) {
      return Status{S_ISDIR(status.st_mode), static_cast<std::uint64_t>(status.st_size), status.st_mtime};
    }
    if (errno != ENOENT && errno != ENOTDIR && errno != ESTALE) fail_system("examine", full);
    return std::nullopt;
  }

  std::vector<std::string> list(const std::string& folder) override {
    try {
      return PosixFile::open(at(folder), folder.empty() ? O_RDONLY | O_DIRECTORY : kOpenFolder).children();
    } catch (const Error& error) {
      refuse_symlink(folder);
      if (error.code() != Errc::not_found && status(folder).value_or(Status{}).folder) throw;
      return {};
    }
  }

  std::unique_ptr<Input> open(const std::string& path) override { return std::make_unique<PosixInput>(at(path)); }
  std::unique_ptr<Output> create(const std::string& path) override {
    const Access access = shared_access();
    PosixFile file = PosixFile::open(at(path), O_WRONLY | O_CREAT | O_EXCL, 0600);
    access.grant(file, 0666);
    return std::make_unique<PosixOutput>(std::move(file));
  }

  void make_folder(const std::string& path) override {
    if (path.empty()) return make_durable_folder(root_, 0700);
    const Access access = shared_access();
    const std::string full = at(path);
    if (::mkdir(full.c_str(), access.mode & 0777) != 0) {
      if (errno != EEXIST) fail_system("create", full);
      return refuse_symlink(path);
    }
    // Another process may have removed it already.
    succeeds_unless(Errc::not_found, [&] { access.grant(PosixFile::open(full, kOpenFolder), 02777); });
  }

  void rename(const std::string& from, const std::string& to) override {
    const std::string source = at(from);
    const std::string target = at(to);
    if (::rename(source.c_str(), target.c_str()) != 0) fail_system("move a file to", target);
  }

  void rename_new(const std::string& from, const std::string& to) override {
    const std::string source = at(from);
    const std::string target = at(to);
    if (::renameat2(AT_FDCWD, source.c_str(), AT_FDCWD, target.c_str(), RENAME_NOREPLACE) == 0) return;
    // NFS and Lustre lack that flag, but have links.
    if ((errno != EINVAL && errno != ENOSYS) || ::link(source.c_str(), target.c_str()) != 0) {
      fail_system("create", target);
    }
  }

  bool remove(const std::string& path) override {
    const std::string full = at(path);
    if (::remove(full.c_str()) == 0 || errno == ENOENT || errno == ESTALE) return true;
    // NFS keeps a removed file that is still open under another name, and calls it busy.
    if (errno != ENOTEMPTY && errno != EEXIST && errno != EBUSY) fail_system("remove", full);
    return false;
  }

  void sync_folder(const std::string& path) override { sync_path(at(path)); }

 private:
  [[nodiscard]] std::string at(const std::string& path) const { return join_path(root_, path); }

  // Every folder is listed or made before anything in it is changed. So a store from a stranger cannot lead a gc, or a
  // reader's note, to other files.
  void refuse_symlink(const std::string& folder) const {
    struct stat status {};
    if (folder.empty() || ::lstat(at(folder).c_str(), &status) != 0 || !S_ISLNK(status.st_mode)) return;
    fail(Errc::not_a_store, "{} is a symlink, which a folder in a store may not be; move it away", at(folder));
  }

  // All that is made in a store gets the owner, group and mode of its first subfolder, whoever makes it and with
  // whatever umask. A store holds copies of private files, so that subfolder is closed to others, and to the group too
  // unless the group may write to the store's folder.
  [[nodiscard]] Access shared_access() const {
    struct stat model {};
    if (::stat(at(kLeases).c_str(), &model) != 0) {
      if (::stat(root_.c_str(), &model) != 0) fail_system("examine", root_);
      model.st_mode &= (model.st_mode & S_IWGRP) != 0 ? 02770 : 0700;
    }
    return {model.st_mode | S_IRWXU, model.st_uid, model.st_gid};
  }

  const std::string root_;
};

}  // namespace

std::shared_ptr<Disk> open_posix_disk(const std::filesystem::path& folder) {
  if (folder.empty()) fail(Errc::invalid_argument, "the store's path is empty; name a folder");
  return std::make_shared<PosixDisk>(folder.native());
}

}  // namespace headrace::store
