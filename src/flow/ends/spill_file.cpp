#include "flow/ends/spill_file.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "flow/ends/endpoint.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace::flow {
namespace {

constexpr TransferOptions kOptions{Route::mapped, 512 * kKiB};

std::shared_ptr<transfer::DiskFile> create_in(const std::filesystem::path& folder) {
  int descriptor = ::open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    std::string name = folder / ".headrace-XXXXXX";
    if ((descriptor = ::mkostemp(name.data(), O_CLOEXEC)) < 0) fail_system("create a spill file in", folder.string());
    ::unlink(name.c_str());
  }
  return std::make_shared<transfer::DiskFile>(
      PosixFile::adopt(descriptor, fmt::format("the spill file in {}", folder.string())), false);
}

// A file in memory would take what the budgets are there to save.
bool is_on_disk(const std::string& folder) {
  struct statfs status {};
  return ::statfs(folder.c_str(), &status) == 0 && status.f_type != TMPFS_MAGIC && status.f_type != RAMFS_MAGIC;
}

}  // namespace

SpillFile::SpillFile(const std::filesystem::path& folder) {
  if (!folder.empty()) {
    file_ = create_in(folder);
    return;
  }
  const std::optional<std::string> home = environment("HOME");
  for (const std::string& each :
       {environment("TMPDIR").value_or(""), std::string("/var/tmp"), home ? *home + "/.cache" : "", std::string(".")}) {
    try {
      if (!file_ && is_on_disk(each)) file_ = create_in(each);
    } catch (const Error&) {
      // The next may do. Most jobs need none.
    }
  }
}

std::uint64_t SpillFile::free_bytes() const {
  struct statfs status {};
  return file_ && ::fstatfs(file_->file().fd(), &status) == 0 ? status.f_bavail * status.f_bsize : 0;
}

void SpillFile::grow_to(std::uint64_t size) {
  if (size <= size_) return;
  const std::uint64_t before = std::exchange(size_, size);
  try {
    file_->file().reserve(size);
  } catch (const Error&) {
    shrink_to(before);
    throw;
  }
}

void SpillFile::shrink_to(std::uint64_t size) noexcept {
  if (size < size_ && ::ftruncate(file_->file().fd(), static_cast<off_t>(size)) == 0) size_ = size;
}

void SpillFile::read(std::uint64_t offset, Span into, const Stream& stream) const {
  if (into.size() <= kSmallTile) return file_->file().read_at(offset, {into.data(), into.size()});
  move(transfer::Operation::read, offset, into, stream);
}
void SpillFile::write(std::uint64_t offset, ConstSpan from, const Stream& stream) const {
  if (from.size() <= kSmallTile) return file_->file().write_at(offset, {from.data(), from.size()});
  move(transfer::Operation::write, offset, from, stream);
}

void SpillFile::move(transfer::Operation operation, std::uint64_t offset, ConstSpan span, const Stream& stream) const {
  transfer::Dispatcher::of(stream)
      .submit_file(stream, {operation, span}, kOptions, std::make_shared<transfer::OffsetEnd>(file_, offset, operation))
      .wait();
}

}  // namespace headrace::flow
