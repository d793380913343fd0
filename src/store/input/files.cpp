#include "headrace/files.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/sizes.hpp"
#include "store/input/choose_device.hpp"
#include "store/input/chunked_reader.hpp"
#include "store/input/file_digests.hpp"

namespace headrace {
namespace {

using Path = std::filesystem::path;
using model::Work;
using store::Piece;

// File systems that make their files up as they are read have no space.
bool is_stored(const Path& path) {
  struct statvfs system {};
  return ::statvfs(path.c_str(), &system) == 0 && system.f_blocks > 0;
}

// Nothing for what must be read from start to end to learn its size: a pipe, a device, or a file of /proc or /sys.
std::optional<std::uint64_t> known_size(const Path& path) {
  struct stat status {};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (status.st_blocks == 0 && status.st_size <= static_cast<off_t>(64 * kKiB) && !is_stored(path)) return std::nullopt;
  return status.st_size;
}

// Feeds files, in order, to a chunker or a hash.
class Feeder {
 public:
  // Called at the end of each file. `chunks` sets no digest.
  using Ended = std::function<void(FileHash)>;

  // The job's bytes are filled in here.
  Feeder(std::span<const Path> paths, const Execution& execution, store::Job job, Ended ended)
      : paths_(paths),
        sizes_(sizes_of(paths)),
        device_(store::choose_device(execution, store::given_or_host(execution), sized(job))),
        meter_(execution.progress),
        ended_(std::move(ended)) {
    meter_.begin("hashing", std::count(sizes_.begin(), sizes_.end(), std::nullopt) == 0 ? total_ : 0);
  }

  [[nodiscard]] const Device& device() const { return device_; }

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
    const auto started = [&]() -> Blake3& { return hasher ? *hasher : hasher.emplace(Stream(device_)); };
    alternate([&](ConstSpan bytes) { started().update(bytes); }, [&] { return started().finish(); },
              [&] { hash_batches(); });
  }

  // Calls `update` with each part of a file, and `finish` at its end.
  void in_parts(const std::function<void(ConstSpan)>& update, const std::function<Digest()>& finish) {
    alternate(update, finish, [&] {
      store::BatchReader reader(device_, sized_files(), total_);
      while (const std::optional<store::Batch> batch = reader.next()) {
        const std::vector<ConstSpan> parts = parts_of(*batch);
        for (std::size_t i = 0; i < parts.size(); ++i) {
          if (note(batch->pieces[i])) update(parts[i]);
          if (batch->pieces[i].last) end(batch->pieces[i], finish());
        }
      }
    });
  }

  void tree_digests(DigestKind kind, std::uint64_t segment_size) {
    Digester digester(Stream(device_), kind, segment_size);
    in_parts([&](ConstSpan bytes) { digester.update(bytes); }, [&] { return digester.finish(); });
  }

  void standard_digests(DigestKind kind) {
    Digester digester(Stream(device_), kind);
    alternate([&](ConstSpan bytes) { digester.update(bytes); }, [&] { return digester.finish(); },
              [&] {
                if (!device_.backend().shares_host_memory()) return digest_batches(kind, digester);
                const std::size_t count =
                    std::find(sizes_.begin() + next_, sizes_.end(), std::nullopt) - sizes_.begin() - next_;
                store::digest_side_by_side(paths_.subspan(next_, count), kind, device_.backend().workers(), meter_,
                                           ended_);
                next_ += count;
              });
  }

 private:
  // Streams the files whose size is not known, and has `take_sized` deal with each run of the others.
  void alternate(const std::function<void(ConstSpan)>& update, const std::function<Digest()>& finish,
                 const std::function<void()>& take_sized) {
    while (next_ < paths_.size()) {
      if (sizes_[next_]) {
        take_sized();
        continue;
      }
      const std::optional<Error> failure = stream_next(update);
      ended_({paths_[next_++], finish(), failure});
    }
  }

  static std::vector<ConstSpan> parts_of(const store::Batch& batch) {
    std::vector<ConstSpan> parts;
    std::uint64_t offset = 0;
    parts.reserve(batch.pieces.size());
    for (const Piece& piece : batch.pieces) {
      parts.emplace_back(batch.bytes().subspan(std::exchange(offset, offset + piece.extent.size), piece.extent.size));
    }
    return parts;
  }

  static std::vector<std::optional<std::uint64_t>> sizes_of(std::span<const Path> paths) {
    std::vector<std::optional<std::uint64_t>> sizes(paths.size());
    std::transform(paths.begin(), paths.end(), sizes.begin(), known_size);
    return sizes;
  }

  // Trees are hashed a file at a time, and a small one does not keep a GPU busy.
  [[nodiscard]] store::Job sized(store::Job job) const {
    const bool tree = job.work == Work::md5_tree || job.work == Work::sha1_tree;
    job.bytes = tree && total_ < paths_.size() * kMiB ? 0 : total_;
    return job;
  }

  [[nodiscard]] std::uint64_t sum_sizes() const {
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
    store::ChunkedReader reader(device_, options, sized_files(), total_);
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
    store::BatchReader reader(device_, sized_files(), total_);
    std::deque<Digest> digests;
    kernels::HashQueue queue(Stream(device_), std::nullopt, [&](const Digest& digest) { digests.push_back(digest); });
    while (const std::optional<store::Batch> batch = reader.next()) {
      const std::vector<ConstSpan> parts = parts_of(*batch);
      for (std::size_t i = 0; i < parts.size(); ++i) queue.add(parts[i], batch->pieces[i].last);
      queue.drain();
      for (const Piece& piece : batch->pieces) {
        note(piece);
        if (!piece.last) continue;
        end(piece, digests.front());
        digests.pop_front();
      }
    }
  }

  // Files that lie whole in a batch are hashed together. The others are for `digester`.
  void digest_batches(DigestKind kind, Digester& digester) {
    store::BatchReader reader(device_, sized_files(), total_);
    const Stream stream(device_);
    while (const std::optional<store::Batch> batch = reader.next()) {
      const std::vector<ConstSpan> parts = parts_of(*batch);
      const auto whole = [&](std::size_t i) { return batch->pieces[i].first && batch->pieces[i].last; };
      std::vector<ConstSpan> messages;
      messages.reserve(parts.size());
      for (std::size_t i = 0; i < parts.size(); ++i) messages.push_back(whole(i) ? parts[i] : ConstSpan());
      std::vector<std::uint8_t> digests(parts.size() * digest_size(kind));
      digest_batch(kind, messages, {digests.data(), digests.size(), Memory::host}, stream);
      for (std::size_t i = 0; i < parts.size(); ++i) {
        Digest digest;
        std::copy_n(&digests[i * digest_size(kind)], digest_size(kind), digest.bytes.begin());
        if (note(batch->pieces[i]) && !whole(i)) digester.update(parts[i]);
        if (batch->pieces[i].last) end(batch->pieces[i], whole(i) ? digest : digester.finish());
      }
    }
  }

  const std::span<const Path> paths_;
  const std::vector<std::optional<std::uint64_t>> sizes_;
  const std::uint64_t total_ = sum_sizes();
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

// Nothing where a GPU is no use: its threads are slower than cores, and a batch needs many segments to make up for
// that.
std::optional<Work> work_of(HashAlgorithm algorithm, std::uint64_t segment_size) {
  if (algorithm == HashAlgorithm::xet) return Work::gear;
  if (algorithm == HashAlgorithm::blake3) return Work::blake3;
  if (segment_size > 256 * kKiB) return std::nullopt;
  if (algorithm == HashAlgorithm::md5_tree) return Work::md5_tree;
  return algorithm == HashAlgorithm::sha1_tree ? std::optional(Work::sha1_tree) : std::nullopt;
}

// Windows, where there are any, take most of the time: in proportion to the blocks of 64 bytes that are hashed.
store::Job job_of(std::span<const ChunkerOptions> chunkers) {
  store::Job job{Work::blake3, 0};
  for (const ChunkerOptions& options : chunkers) {
    kernels::largest_chunk(options);
    if (options.kind == ChunkerKind::gear) job.work = Work::gear;
    if (options.kind != ChunkerKind::window) continue;
    const WindowOptions& window = options.window;
    const double blocks = static_cast<double>(divide_up(window.size + 9, 64)) * WindowOptions().step / window.step;
    if (blocks >= 0.125) return {window.hash == DigestKind::md5 ? Work::md5_window : Work::sha1_window, 0, blocks};
  }
  return job;
}

// One chunker's comparison, as the files go by.
class Comparer {
 public:
  Comparer(const Stream& stream, const ChunkerOptions& options) : chunker_(stream, options) {}

  void update(ConstSpan bytes) { take(chunker_.update(bytes)); }
  void end_file() {
    take(chunker_.finish());
    if (!std::exchange(in_second_, true)) std::sort(known_.begin(), known_.end());
  }
  [[nodiscard]] Comparison result() const { return result_; }

 private:
  void take(const std::vector<Chunk>& chunks) {
    for (const Chunk& chunk : chunks) {
      if (!in_second_) {
        known_.push_back(chunk.hash);
        continue;
      }
      result_.bytes += chunk.size;
      if (std::binary_search(known_.begin(), known_.end(), chunk.hash)) result_.shared_bytes += chunk.size;
    }
  }

  Chunker chunker_;
  std::vector<Digest> known_;
  bool in_second_ = false;
  Comparison result_;
};

}  // namespace

void hash_files(std::span<const Path> paths, const HashOptions& options,
                const std::function<void(const FileHash&)>& report, const Execution& execution) {
  const HashAlgorithm algorithm = options.algorithm;
  const std::uint64_t segment_size = options.segment_size;
  Execution settled = execution;
  const std::optional<Work> work = work_of(algorithm, segment_size);
  if (!work) settled.device = store::given_or_host(execution);
  XetHasher xet;
  Feeder feeder(paths, settled, {work.value_or(Work::blake3), 0}, [&](FileHash file) {
    if (algorithm == HashAlgorithm::xet) file.digest = xet.finish();
    if (file.failure) file.digest = {};
    report(file);
  });
  switch (algorithm) {
    case HashAlgorithm::xet:
      return feeder.chunks({}, [&](const Chunk& chunk) { xet.add(chunk); });
    case HashAlgorithm::blake3:
      return feeder.blake3();
    case HashAlgorithm::md5:
      return feeder.standard_digests(DigestKind::md5);
    case HashAlgorithm::sha1:
      return feeder.standard_digests(DigestKind::sha1);
    case HashAlgorithm::sha256:
      return feeder.standard_digests(DigestKind::sha256);
    case HashAlgorithm::md5_tree:
      return feeder.tree_digests(DigestKind::md5, segment_size);
    case HashAlgorithm::sha1_tree:
      return feeder.tree_digests(DigestKind::sha1, segment_size);
  }
}

void chunk_file(const Path& path, const ChunkerOptions& options, const std::function<void(const Chunk&)>& report,
                const Execution& execution) {
  Feeder({&path, 1}, execution, job_of({&options, 1}), throw_failure).chunks(options, report);
}

Comparison compare_files(const Path& first, const Path& second, const ChunkerOptions& options,
                         const Execution& execution) {
  return compare_chunkers(first, second, {&options, 1}, execution)[0];
}

std::vector<Comparison> compare_chunkers(const Path& first, const Path& second,
                                         std::span<const ChunkerOptions> chunkers, const Execution& execution) {
  if (first == "-" && second == "-") fail(Errc::invalid_argument, "only one of the files can be standard input");
  const std::array paths = {first, second};
  Feeder feeder(paths, execution, job_of(chunkers), throw_failure);
  const Stream stream(feeder.device());
  std::vector<Comparer> comparers;
  for (const ChunkerOptions& options : chunkers) comparers.emplace_back(stream, options);
  const auto update = [&](ConstSpan bytes) {
    for (Comparer& comparer : comparers) comparer.update(bytes);
  };
  feeder.in_parts(update, [&] {
    for (Comparer& comparer : comparers) comparer.end_file();
    return Digest();
  });
  std::vector<Comparison> results(comparers.size());
  std::transform(comparers.begin(), comparers.end(), results.begin(), std::mem_fn(&Comparer::result));
  return results;
}

}  // namespace headrace
