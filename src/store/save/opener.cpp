#include "store/save/opener.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "store/save/describe.hpp"
#include "store/save/typed_files.hpp"

namespace headrace::store {
namespace {

// Linux ticks at least a hundred times a second.
constexpr std::chrono::milliseconds kTick{11};
// Where a file system keeps only whole seconds, a change time is trusted once it is older than any likely clock error.
constexpr std::chrono::hours kCoarseMargin{1};
constexpr off_t kHead = 64 << 10;

// Some files, as in /proc, are not as long as they say.
void require_empty(const PosixFile& file) {
  std::byte byte{};
  if (file.read({&byte, 1}) != 0) throw Error(Errc::io, "holds more than its size says");
}

// A write through a memory map moves the change time only when it dirties a clean page. So where a map may exist, the
// file's pages are made clean. That means waiting for the disk, which a read lease spares us: the kernel grants one
// only if nobody has the file open for writing.
void expose_mapped_writes(const PosixFile& file) {
  // Should a writer come while we hold the lease, the signal must be a harmless one.
  if (::fcntl(file.fd(), F_SETSIG, SIGURG) == 0 && ::fcntl(file.fd(), F_SETLEASE, F_RDLCK) == 0) {
    ::fcntl(file.fd(), F_SETLEASE, F_UNLCK);
  } else if (errno == EAGAIN) {
    ::fdatasync(file.fd());
  } else {
    // We may not ask about another user's file. This costs nothing where it is clean.
    ::sync_file_range(file.fd(), 0, 0,
                      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
  }
}

// The next run of data at or after `position`; an empty one at the end if there is none.
transfer::Extent find_data(const std::shared_ptr<PosixFile>& file, std::uint64_t position, std::uint64_t size) {
  const auto seek = [&](std::uint64_t from, int what) { return ::lseek(file->fd(), static_cast<off_t>(from), what); };
  const off_t data = seek(position, SEEK_DATA);
  if (data < 0) {
    return errno == ENXIO ? transfer::Extent{file, size, 0} : transfer::Extent{file, position, size - position};
  }
  const std::uint64_t begin = std::clamp<std::uint64_t>(data, position, size);
  const off_t hole = seek(begin, SEEK_HOLE);
  return {file, begin, (hole <= static_cast<off_t>(begin) ? size : std::min<std::uint64_t>(hole, size)) - begin};
}

}  // namespace

void Opener::open_more() {
  const TraceScope trace("open files");
  std::vector<OpenFile> group(std::min(files_in_batch(), files_.size() - opened_));
  std::atomic<bool> examined_again = false;
  workers_.parallel_for(group.size(), [&](std::size_t i) {
    Node& node = *files_[opened_ + i];
    node.attempt([&] {
      // Whatever has taken its place must neither be followed nor block.
      auto file = std::make_shared<PosixFile>(PosixFile::open(node.path(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
      const struct stat status = file->status();
      if (!S_ISREG(status.st_mode)) throw Error(Errc::io, Node::kChanged);
      if (!is_unchanged(node.entry, status)) {
        node.describe_as(describe(*file, status));
        examined_again = true;
      }
      if (status.st_size == 0) require_empty(*file);
      // So the disk works on the heads of the whole group at once, however few threads there are to wait for them.
      ::posix_fadvise(file->fd(), 0, kHead, POSIX_FADV_WILLNEED);
      group[i] = {opened_ + i, std::move(file)};
    });
  });
  opened_ += group.size();
  std::copy_if(group.begin(), group.end(), std::back_inserter(ready_),
               [](const OpenFile& open) { return open.file != nullptr; });
  if (examined_again) examined_ = std::chrono::steady_clock::now();
  std::this_thread::sleep_until(examined_ + kTick);
  workers_.parallel_for(ready_.size(), [&](std::size_t i) {
    expose_mapped_writes(*ready_[i].file);
    Node& node = *files_[ready_[i].id];
    node.holds_arrays = node.holds_arrays || !typed_ranges_of(*ready_[i].file, node.entry.content.size).empty();
  });
}

std::deque<Opener::OpenFile> Opener::open_all() {
  while (opened_ < files_.size()) open_more();
  return std::move(ready_);
}

std::optional<Input> Opener::next() {
  while (true) {
    while (ready_.empty() && opened_ < files_.size()) open_more();
    if (ready_.empty()) return std::nullopt;
    OpenFile& open = ready_.front();
    // A read of an earlier run may have failed meanwhile.
    if (!files_[open.id]->unread || files_[open.id]->holds_arrays) {
      ready_.pop_front();
      continue;
    }
    const std::uint64_t size = files_[open.id]->entry.content.size;
    Input input{open.id, find_data(open.file, open.position, size)};
    open.position = input.extent.offset + input.extent.size;
    if (open.position == size) ready_.pop_front();
    return input;
  }
}

void confirm_unchanged(Node& node, const PosixFile& file) {
  Entry& entry = node.entry;
  const bool unchanged = node.attempt([&] {
    if (!is_unchanged(entry, file.status())) throw Error(Errc::io, Node::kChanged);
  });
  if (!unchanged || entry.stamp->nanoseconds != 0) return;
  const auto settled = std::chrono::system_clock::now() - kCoarseMargin;
  if (entry.stamp->seconds > std::chrono::system_clock::to_time_t(settled)) entry.stamp.reset();
}

}  // namespace headrace::store
