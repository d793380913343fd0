#include "transfer/opencl/stdio_end.hpp"

#include <stdio_ext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"

namespace headrace::transfer::opencl {
namespace {

// More than a program can have pushed back with ungetc, which only fread sees.
constexpr std::size_t kThroughStdio = 64;

std::string name_of(int descriptor) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor), error);
  return error ? "a FILE" : path.native();
}

}  // namespace

StdioEnd::StdioEnd(std::FILE* file, const Plan& plan, bool direct_io)
    : file_(file), plan_(plan), direct_io_(direct_io) {}

bool StdioEnd::worth_going_by_offset() const {
  // fwrite is as fast as any buffered write.
  if (plan_.size <= kThroughStdio || (!direct_io_ && (!plan_.inward() || plan_.size <= plan_.piece))) return false;
  struct stat status {};
  const int descriptor = ::fileno(file_);
  // Files under /proc call themselves regular and empty, and must be read in order.
  return start_ >= 0 && ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
         (plan_.inward() ? status.st_size > 0 : (::fcntl(descriptor, F_GETFL) & O_APPEND) == 0);
}

FileEnd::Layout StdioEnd::begin() {
  name_ = name_of(::fileno(file_));
  start_ = ::ftello(file_);
  if (!worth_going_by_offset()) return {};
  // Before a write, what stdio has read ahead must go too.
  if ((!plan_.inward() || ::__fwriting(file_) != 0) && std::fflush(file_) != 0) fail_system("write", name_);
  by_offset_.emplace(std::make_shared<DiskFile>(PosixFile::borrow(::fileno(file_), name_), direct_io_), start_,
                     plan_.operation);
  return by_offset_->begin();
}

std::size_t StdioEnd::move(std::uint64_t offset, std::span<std::byte> piece) {
  if (by_offset_ && (offset != 0 || !plan_.inward())) return by_offset_->move(offset, piece);
  const std::size_t wanted = by_offset_ ? std::min(piece.size(), kThroughStdio) : piece.size();
  errno = 0;
  const std::size_t moved =
      plan_.inward() ? std::fread(piece.data(), 1, wanted, file_) : std::fwrite(piece.data(), 1, wanted, file_);
  if (moved == wanted) return by_offset_ ? moved + by_offset_->move(moved, piece.subspan(moved)) : moved;
  if (plan_.inward() && std::feof(file_) != 0) return moved;
  fail_system(plan_.inward() ? "read" : "write", name_, errno != 0 ? errno : EIO);
}

void StdioEnd::end(std::uint64_t moved) {
  if (!by_offset_) {
    // Otherwise a full disk would show only later, to somebody else.
    if (!plan_.inward() && std::fflush(file_) != 0) fail_system("write", name_);
    return;
  }
  if (::fseeko(file_, start_ + static_cast<off_t>(moved), SEEK_SET) != 0) fail_system("seek in", name_);
  // Lets stdio meet the end of the file, or the error, so that feof and ferror tell of it.
  if (moved < plan_.size && plan_.inward()) std::ungetc(std::fgetc(file_), file_);
}

std::string StdioEnd::place() const { return start_ < 0 ? name_ : fmt::format("{} at offset {}", name_, start_); }

}  // namespace headrace::transfer::opencl
