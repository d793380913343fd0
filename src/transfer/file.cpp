#include <limits>

#include "base/error.hpp"
#include "headrace/transfer.hpp"
#include "transfer/files/file_end.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace {
namespace {

using transfer::DiskFile;
using transfer::Operation;

std::shared_ptr<DiskFile> adopt(PosixFile file, const FileOptions& options) {
  const mode_t type = file.status().st_mode;
  if (S_ISDIR(type)) fail_system("open", file.path(), EISDIR);
  if (S_ISFIFO(type) || S_ISSOCK(type)) fail(Errc::invalid_argument, "open {}: a pipe has no offsets", file.path());
  const int flags = ::fcntl(file.fd(), F_GETFL);
  // Linux would write at the end, whatever the offset.
  if ((flags & O_APPEND) != 0) {
    fail(Errc::invalid_argument, "open {}: it is open for appending, so it cannot be written at an offset",
         file.path());
  }
  // Such a descriptor refuses whatever is not aligned.
  if ((flags & O_DIRECT) != 0) {
    return std::make_shared<DiskFile>(file.reopen(flags & (O_ACCMODE | O_SYNC)), true);
  }
  return std::make_shared<DiskFile>(std::move(file), options.direct_io);
}

const PosixFile& opened(const File& file, const char* action) {
  if (!file.disk_file()) fail(Errc::io, "{} a file: it is closed", action);
  return file.disk_file()->file();
}

Transfer queue(Operation operation, const File& file, std::uint64_t offset, ConstSpan span, const Stream& stream,
               const TransferOptions& options) {
  constexpr std::uint64_t kMostOffset = std::numeric_limits<off_t>::max();
  if (span.size() > kMostOffset || offset > kMostOffset - span.size()) {
    fail(Errc::invalid_argument, "{} {} bytes at offset {}: no file is that long", to_string(operation), span.size(),
         offset);
  }
  const std::shared_ptr<DiskFile>& disk = file.disk_file();
  return transfer::Dispatcher::of(stream).submit_file(stream, {operation, span, disk && disk->direct()}, options,
                                                      std::make_shared<transfer::OffsetEnd>(disk, offset, operation));
}

}  // namespace

File File::open(const std::filesystem::path& path, FileMode mode, const FileOptions& options) {
  const int flags = mode == FileMode::read ? O_RDONLY : O_RDWR | O_CREAT | (mode == FileMode::write ? O_TRUNC : 0);
  File file;
  // Without O_NONBLOCK, opening a pipe would wait for its other end before it could be refused.
  PosixFile posix = PosixFile::open(path, flags | O_NONBLOCK);
  ::fcntl(posix.fd(), F_SETFL, 0);
  file.file_ = adopt(std::move(posix), options);
  return file;
}

File File::from_descriptor(int descriptor, const FileOptions& options) {
  File file;
  file.file_ = adopt(PosixFile::duplicate(descriptor, fmt::format("descriptor {}", descriptor)), options);
  return file;
}

std::uint64_t File::size() const { return opened(*this, "measure").status().st_size; }

void File::sync() const { opened(*this, "sync").sync(); }

Transfer read_async(const File& from, std::uint64_t offset, Span into, const Stream& stream,
                    const TransferOptions& options) {
  return queue(Operation::read, from, offset, into, stream, options);
}

Transfer write_async(const File& to, std::uint64_t offset, ConstSpan from, const Stream& stream,
                     const TransferOptions& options) {
  return queue(Operation::write, to, offset, from, stream, options);
}

}  // namespace headrace
