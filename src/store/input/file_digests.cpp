#include "store/input/file_digests.hpp"

#include <deque>
#include <future>
#include <memory>
#include <stop_token>

#include "base/file.hpp"
#include "base/sizes.hpp"
#include "kernels/digests/host/serial.hpp"

namespace headrace::store {
namespace {

// It is still in the cache when it is hashed.
using Piece = std::array<std::byte, 256 * kKiB>;
// How many files may get ahead of a long one.
constexpr std::size_t kMostAhead = 4096;

FileHash digest_file(const std::filesystem::path& path, DigestKind kind, const std::stop_token& stop,
                     std::atomic<std::uint64_t>& bytes_read) {
  digests::Serial serial(kind);
  const auto piece = std::make_unique_for_overwrite<Piece>();
  try {
    const PosixFile file = PosixFile::open(path, O_RDONLY);
    for (std::size_t size = piece->size(); size == piece->size() && !stop.stop_requested();) {
      size = file.read(*piece);
      serial.update({piece->data(), size});
      bytes_read += size;
    }
  } catch (const Error& error) {
    return {path, {}, error};
  }
  return {path, serial.finish(), {}};
}

}  // namespace

void digest_side_by_side(std::span<const std::filesystem::path> paths, DigestKind kind, ThreadPool& workers,
                         ProgressMeter& meter, const std::function<void(FileHash)>& report) {
  std::stop_source stop;
  std::atomic<std::uint64_t> bytes_read = 0;
  std::deque<std::future<FileHash>> results;
  TaskGroup tasks(workers, kMostAhead);
  try {
    while (!paths.empty() || !results.empty()) {
      for (; !paths.empty() && results.size() < kMostAhead; paths = paths.subspan(1)) {
        const auto task = std::make_shared<std::packaged_task<FileHash()>>(
            [&, path = &paths.front()] { return digest_file(*path, kind, stop.get_token(), bytes_read); });
        results.push_back(task->get_future());
        tasks.run([task] { (*task)(); });
      }
      const bool ready = results.front().wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
      meter.advance(bytes_read.exchange(0));
      if (!ready) continue;
      report(results.front().get());
      results.pop_front();
    }
  } catch (...) {
    stop.request_stop();
    throw;
  }
}

}  // namespace headrace::store
