#include "store/restore/file_writer.hpp"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/trace.hpp"

namespace headrace::store {
namespace {

constexpr std::uint64_t kTaskSize = kMiB;
constexpr std::size_t kMostParts = 64;
// Each stays open until the task has run.
constexpr std::size_t kMostFolders = 4;

}  // namespace

class FileWriter::Target {
 public:
  explicit Target(Place place) : place_(std::move(place)), draft_(*place_.folder) {}

  [[nodiscard]] const Place& place() const { return place_; }

  void write(std::uint64_t offset, ByteView bytes) {
    if (!damaged) file().write_at(offset, bytes);
  }

  // The last part to end finishes the file.
  void end_part(bool overwrite, Tally& tally) {
    if (--open_parts > 0) return;
    if (damaged) return tally.damaged(place_.path, "some of its chunks are missing or damaged");
    const std::uint64_t size = place_.entry.content.size;
    if (has_holes && ::ftruncate(file().fd(), static_cast<off_t>(size)) != 0) fail_system("write", file().path());
    apply_metadata(file(), place_, tally);
    file().close();
    draft_.commit(place_.entry.name, overwrite);
    tally.restored_file(size);
  }

  std::atomic<std::uint64_t> open_parts = 1;
  std::atomic<bool> damaged = false;
  std::atomic<bool> has_holes = false;

 private:
  PosixFile& file() {
    const std::lock_guard lock(mutex_);
    if (file_.fd() < 0) {
      file_ = place_.folder->open_child(draft_.name(), O_WRONLY | O_CREAT | O_EXCL, 0600);
      file_.set_path(place_.folder->child_path(place_.entry.name));
    }
    return file_;
  }

  const Place place_;
  Draft draft_;
  std::mutex mutex_;
  PosixFile file_;
};

FileWriter::FileWriter(ChunkReader& reader, ThreadPool& workers, bool overwrite, Tally& tally, ProgressMeter& meter)
    : reader_(reader),
      overwrite_(overwrite),
      tally_(tally),
      meter_(meter),
      buffers_(workers.size(), [] { return std::make_unique<Bytes>(); }),
      tasks_(workers, 8 + std::size_t{2} * workers.size()) {}

void FileWriter::begin_part(const std::shared_ptr<Target>& target) {
  const bool same_folder = !task_.parts.empty() && task_.parts.back().target->place().folder == target->place().folder;
  if (task_.size >= kTaskSize || task_.parts.size() == kMostParts || (!same_folder && task_.folders == kMostFolders)) {
    submit();
  }
  if (task_.parts.empty() || !same_folder) ++task_.folders;
  task_.parts.push_back({target, {}});
}

void FileWriter::write(Place place) {
  const auto target = std::make_shared<Target>(std::move(place));
  begin_part(target);
  const GetChunk get = reader_.getter();
  // Only the list's own damage is caught here: a failure of the tasks must end the restore.
  std::vector<Ref> unvisited = {target->place().entry.content};
  for (std::uint64_t offset = 0; !unvisited.empty() && !target->damaged;) {
    const Ref ref = unvisited.back();
    unvisited.pop_back();
    if (ref.is_node()) {
      std::vector<Ref> members;
      if (damage_in([&] { members = read_node(get, ref); })) target->damaged = true;
      unvisited.insert(unvisited.end(), members.rbegin(), members.rend());
      continue;
    }
    if (ref.level == Ref::kChunk) {
      if (task_.size >= kTaskSize) {
        ++target->open_parts;
        begin_part(target);
      }
      task_.parts.back().chunks.emplace_back(offset, ref);
      task_.size += ref.size;
    } else if (ref.size > 0) {
      target->has_holes = true;
      meter_.advance(ref.size);
    }
    offset += ref.size;
  }
}

void FileWriter::submit() {
  if (!task_.parts.empty()) tasks_.run([this, task = std::exchange(task_, {})] { run(task); });
}

void FileWriter::wait() {
  submit();
  tasks_.wait();
}

void FileWriter::run(const Task& task) {
  const std::shared_ptr<Bytes> buffer = buffers_.take();
  if (buffer->size() < task.size) buffer->resize(task.size);
  std::vector<ChunkReader::Request> requests;
  std::byte* next = buffer->data();
  for (const Part& part : task.parts) {
    for (const auto& [offset, ref] : part.chunks) {
      requests.push_back({ref.hash, {std::exchange(next, next + ref.size), ref.size}});
    }
  }
  reader_.read(requests);

  const TraceScope trace("write files", task.size);
  auto request = requests.begin();
  for (const Part& part : task.parts) {
    // Chunks with no hole between them are written together.
    for (auto chunk = part.chunks.begin(); chunk != part.chunks.end();) {
      const std::uint64_t offset = chunk->first;
      const std::byte* bytes = request->into.data();
      std::uint64_t size = 0;
      for (; chunk != part.chunks.end() && chunk->first == offset + size; ++chunk, ++request) {
        size += chunk->second.size;
        if (!request->good) part.target->damaged = true;
      }
      part.target->write(offset, {bytes, size});
    }
    part.target->end_part(overwrite_, tally_);
  }
  meter_.advance(task.size);
}

}  // namespace headrace::store
