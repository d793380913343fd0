#include "transfer/files/disk_file.hpp"

#include <unistd.h>

#include "base/error.hpp"

namespace headrace::transfer {

DiskFile::DiskFile(PosixFile file, bool direct) : file_(std::move(file)) {
  if (!direct) return;
  try {
    // Opened anew, because the flag would otherwise change the caller's descriptor too.
    const int flags = ::fcntl(file_.fd(), F_GETFL) & (O_ACCMODE | O_SYNC);
    uncached_ = file_.reopen(flags | O_DIRECT);
    direct_ = true;
  } catch (const Error&) {
  }
}

DiskFile::Stretch DiskFile::aligned_middle(std::uint64_t offset, ByteView bytes) const {
  const std::uint64_t start = round_up(offset, kDirectUnit) - offset;
  const bool congruent = (reinterpret_cast<std::uintptr_t>(bytes.data()) - offset) % kDirectUnit == 0;
  if (!direct_ || !congruent || bytes.size() < start + kDirectUnit) return {};
  return {start, (bytes.size() - start) / kDirectUnit * kDirectUnit};
}

bool DiskFile::suits_direct(std::uint64_t offset, ByteView bytes) const {
  return aligned_middle(offset, bytes).size != 0;
}

std::size_t DiskFile::moved_directly(ssize_t count, const char* action) {
  if (count >= 0) return count;
  // Some file systems accept the flag and then refuse the alignment, or pinned memory.
  if (errno == EINVAL || errno == EFAULT) {
    direct_ = false;
  } else if (errno != EINTR) {
    fail_system(action, file_.path());
  }
  return 0;
}

std::size_t DiskFile::read(std::uint64_t offset, std::span<std::byte> into) {
  const Stretch middle = aligned_middle(offset, into);
  std::size_t got = file_.read_up_to(offset, into.first(middle.start));
  if (got < middle.start) return got;
  if (middle.size != 0) {
    got += moved_directly(::pread(uncached_.fd(), &into[got], middle.size, static_cast<off_t>(offset + got)), "read");
  }
  return got + file_.read_up_to(offset + got, into.subspan(got));
}

void DiskFile::write(std::uint64_t offset, ByteView bytes) {
  const Stretch middle = aligned_middle(offset, bytes);
  std::size_t put = middle.start;
  file_.write_at(offset, bytes.first(put));
  if (middle.size != 0) {
    put +=
        moved_directly(::pwrite(uncached_.fd(), &bytes[put], middle.size, static_cast<off_t>(offset + put)), "write");
  }
  file_.write_at(offset + put, bytes.subspan(put));
}

}  // namespace headrace::transfer
