#include "headrace/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/sizes.hpp"
#include "store/input/choose_device.hpp"
#include "store/input/chunked_reader.hpp"

namespace headrace {
namespace {

using Path = std::filesystem::path;
using store::Piece;

// Nothing for what must be read from start to end to learn its size: a pipe, a device, or a file of /proc or /sys.
std::optional<std::uint64_t> known_size(const Path& path) {
  struct stat status {};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (status.st_blocks == 0 && status.st_size <= static_cast<off_t>(64 * kKiB)) return std::nullopt;
  return status.st_size;
}

// Feeds files, in order, to the chunker or to BLAKE3.
class Feeder {
 public:
  // Called at the end of each file. The digest is set only by `blake3`.
  using Ended = std::function<void(FileHash)>;

  Feeder(std::span<const Path> paths, const Execution& execution, Ended ended)
      : paths_(paths),
        sizes_(sizes_of(paths)),
        device_(store::choose_device(execution, store::given_or_host(execution), total())),
        meter_(execution.progress),
        ended_(std::move(ended)) {
    meter_.begin("hashing", std::count(sizes_.begin(), sizes_.end(), std::nullopt) == 0 ? total() : 0);
  }

  void chunks(const ChunkerOptions& options, const std::function<void(const Chunk&)>& report) {
    std::optional<Chunker> chunker;
    while (next_ < paths_.size()) {
      if (sizes_[next_]) {
        chunk_batches(options, report);
        continue;
      }
      if (!chunker) chunker.emplace(Stream(device_), options);
      const auto report_all = [&](const std::vector<Chunk>& chunks) {
        std::for_each(chunks.begin(), chunks.end(), report);
      };
      const std::optional<Error> failure = stream_next([&](ConstSpan bytes) { report_all(chunker->update(bytes)); });
      if (const std::vector<Chunk> rest = chunker->finish(); !failure) report_all(rest);
      ended_({paths_[next_++], {}, failure});
    }
  }

  void blake3() {
    std::optional<Blake3> hasher;
    while (next_ < paths_.size()) {
      if (sizes_[next_]) {
        hash_batches();
        continue;
      }
      if (!hasher) hasher.emplace(Stream(device_));
      const std::optional<Error> failure = stream_next([&](ConstSpan bytes) { hasher->update(bytes); });
      ended_({paths_[next_++], hasher->finish(), failure});
    }
  }

 private:
  static std::vector<std::optional<std::uint64_t>> sizes_of(std::span<const Path> paths) {
    std::vector<std::optional<std::uint64_t>> sizes(paths.size());
    std::transform(paths.begin(), paths.end(), sizes.begin(), known_size);
    return sizes;
  }

  [[nodiscard]] std::uint64_t total() const {
    std::uint64_t bytes = 0;
    for (const std::optional<std::uint64_t>& size : sizes_) bytes += size.value_or(0);
    return bytes;
  }

  std::optional<Error> stream_next(const std::function<void(ConstSpan)>& consume) {
    buffer_.resize(8 * kMiB);
    PosixFile file;
    for (std::size_t size = buffer_.size(); size == buffer_.size();) {
      try {
        if (file.fd() < 0) {
          file = paths_[next_] == "-" ? PosixFile::duplicate(STDIN_FILENO, "standard input")
                                      : PosixFile::open(paths_[next_], O_RDONLY);
        }
        size = file.read(buffer_);
      } catch (const Error& error) {
        return error;
      }
      consume({buffer_.data(), size, Memory::host});
      meter_.advance(size);
    }
    return std::nullopt;
  }

  // Gives files up to the next that must be streamed. One that cannot be opened passes as an empty input.
  store::InputSource sized_files() {
    return [this]() -> std::optional<store::Input> {
      if (next_ == paths_.size() || !sizes_[next_]) return std::nullopt;
      store::Input input{next_++, {std::make_shared<PosixFile>()}};
      std::optional<Error>& failure = failures_.emplace_back();
      try {
        input.extent.file = std::make_shared<PosixFile>(PosixFile::open(paths_[input.id], O_RDONLY));
        input.extent.size = input.extent.file->status().st_size;
      } catch (const Error& error) {
        failure = error;
      }
      return input;
    };
  }

  // True while the piece's file has been read without fault.
  bool note(const Piece& piece) {
    meter_.advance(piece.extent.size);
    if (!failures_.front()) failures_.front() = piece.failure;
    return !failures_.front();
  }

  void end(const Piece& piece, const Digest& digest) {
    ended_({paths_[piece.id], digest, failures_.front()});
    failures_.pop_front();
  }

  void chunk_batches(const ChunkerOptions& options, const std::function<void(const Chunk&)>& report) {
    store::ChunkedReader reader(device_, options, sized_files(), total());
    std::uint64_t offset = 0;
    while (const std::optional<store::ChunkedBatch> batch = reader.next()) {
      batch->for_each_piece([&](const Piece& piece, std::span<const Chunk> chunks) {
        if (piece.first) offset = 0;
        for (const Chunk& chunk : note(piece) ? chunks : chunks.first(0)) {
          report({std::exchange(offset, offset + chunk.size), chunk.size, chunk.hash});
        }
        if (piece.last) end(piece, {});
      });
    }
  }

  void hash_batches() {
    store::BatchReader reader(device_, sized_files(), total());
    std::deque<Digest> digests;
    kernels::HashQueue queue(Stream(device_), std::nullopt, [&](const Digest& digest) { digests.push_back(digest); });
    while (const std::optional<store::Batch> batch = reader.next()) {
      std::uint64_t offset = 0;
      for (const Piece& piece : batch->pieces) {
        queue.add(batch->bytes().subspan(std::exchange(offset, offset + piece.extent.size), piece.extent.size),
                  piece.last);
      }
      queue.drain();
      for (const Piece& piece : batch->pieces) {
        note(piece);
        if (!piece.last) continue;
        end(piece, digests.front());
        digests.pop_front();
      }
    }
  }

  const std::span<const Path> paths_;
  const std::vector<std::optional<std::uint64_t>> sizes_;
  const Device device_;
  ProgressMeter meter_;
  const Ended ended_;
  std::size_t next_ = 0;
  std::deque<std::optional<Error>> failures_;  // Of the files that have been opened and not ended.
  Bytes buffer_;
};

void throw_failure(const FileHash& file) {
  if (file.failure) throw Error(*file.failure);
}

}  // namespace

void hash_files(std::span<const Path> paths, HashAlgorithm algorithm,
                const std::function<void(const FileHash&)>& report, const Execution& execution) {
  XetHasher xet;
  Feeder feeder(paths, execution, [&](FileHash file) {
    if (algorithm == HashAlgorithm::xet) file.digest = xet.finish();
    if (file.failure) file.digest = {};
    report(file);
  });
  if (algorithm == HashAlgorithm::blake3) return feeder.blake3();
  feeder.chunks({}, [&](const Chunk& chunk) { xet.add(chunk); });
}

void chunk_file(const Path& path, const ChunkerOptions& options, const std::function<void(const Chunk&)>& report,
                const Execution& execution) {
  Feeder({&path, 1}, execution, throw_failure).chunks(options, report);
}

Comparison compare_files(const Path& first, const Path& second, const ChunkerOptions& options,
                         const Execution& execution) {
  if (first == "-" && second == "-") fail(Errc::invalid_argument, "only one of the files can be standard input");
  std::vector<Digest> known;
  bool in_second = false;
  Comparison comparison;
  const std::array paths = {first, second};
  Feeder feeder(paths, execution, [&](const FileHash& file) {
    throw_failure(file);
    if (!std::exchange(in_second, true)) std::sort(known.begin(), known.end());
  });
  feeder.chunks(options, [&](const Chunk& chunk) {
    if (!in_second) return known.push_back(chunk.hash);
    comparison.bytes += chunk.size;
    if (std::binary_search(known.begin(), known.end(), chunk.hash)) comparison.shared_bytes += chunk.size;
  });
  return comparison;
}

}  // namespace headrace
