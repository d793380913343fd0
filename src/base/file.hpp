#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/internal.hpp"

namespace headrace {

// For PosixFile::open: a folder itself, never what a symlink in its place points to.
inline constexpr int kOpenFolder = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

// An open file or folder, and the path to name it by in errors. Calls retry when a signal interrupts them.
class HEADRACE_INTERNAL PosixFile {
 public:
  PosixFile() = default;
  PosixFile(PosixFile&& other) noexcept;
  PosixFile& operator=(PosixFile&& other) noexcept;
  ~PosixFile();

  // `path` may be longer than PATH_MAX.
  static PosixFile open(const std::string& path, int flags, mode_t mode = 0666);
  [[nodiscard]] PosixFile open_child(const std::string& name, int flags, mode_t mode = 0666) const;
  // The same file, with flags and a position of its own.
  [[nodiscard]] PosixFile reopen(int flags) const;
  // A descriptor of its own for a file that is open already.
  static PosixFile duplicate(int fd, std::string path);
  static PosixFile adopt(int fd, std::string path) { return {fd, std::move(path)}; }
  // Never closes `fd`.
  static PosixFile borrow(int fd, std::string path);

  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  void set_path(std::string path) { path_ = std::move(path); }
  [[nodiscard]] std::string child_path(std::string_view name) const;
  // A path by which calls that take no descriptor reach a child, however deep this folder lies.
  [[nodiscard]] std::string short_child_path(std::string_view name) const;

  [[nodiscard]] struct stat status() const;
  // Of the child itself where it is a symlink; nothing where it is absent.
  [[nodiscard]] std::optional<struct stat> child_status(const std::string& name) const;
  // Without "." and "..", in order, each once.
  [[nodiscard]] std::vector<std::string> children() const;

  // Fills `into` or throws Errc::truncated.
  void read_at(std::uint64_t offset, std::span<std::byte> into) const;
  // Short only at the end of the file.
  [[nodiscard]] std::size_t read_up_to(std::uint64_t offset, std::span<std::byte> into) const;
  // From the file position. Short only at the end of the file.
  [[nodiscard]] std::size_t read(std::span<std::byte> into) const;
  void write_at(std::uint64_t offset, ByteView bytes) const;
  // Takes the space for the first `size` bytes, where the file system can. Throws only if there is none.
  void reserve(std::uint64_t size) const;
  void sync() const;
  // Unlike the destructor, reports what a network file system only finds out now.
  void close();

 private:
  PosixFile(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}

  int fd_ = -1;
  bool owned_ = true;
  std::string path_;
};

std::string join_path(std::string_view folder, std::string_view name);

}  // namespace headrace
