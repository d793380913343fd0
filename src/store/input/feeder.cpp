#include "store/input/feeder.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/sizes.hpp"
#include "store/input/chunked_reader.hpp"
#include "store/input/file_digests.hpp"

namespace headrace::store {
namespace {

using Path = std::filesystem::path;
using model::Work;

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

std::vector<ConstSpan> parts_of(const Batch& batch) {
  std::vector<ConstSpan> parts;
  std::uint64_t offset = 0;
  parts.reserve(batch.pieces.size());
  for (const Piece& piece : batch.pieces) {
    parts.emplace_back(batch.bytes().subspan(std::exchange(offset, offset + piece.extent.size), piece.extent.size));
  }
  return parts;
}

std::vector<std::optional<std::uint64_t>> sizes_of(std::span<const Path> paths) {
  std::vector<std::optional<std::uint64_t>> sizes(paths.size());
  std::transform(paths.begin(), paths.end(), sizes.begin(), known_size);
  return sizes;
}

}  // namespace

Feeder::Feeder(std::span<const Path> paths, const Execution& execution, Job job, Ended ended)
    : paths_(paths),
      sizes_(sizes_of(paths)),
      device_(choose_device(execution, given_or_host(execution), sized(job))),
      meter_(execution.progress),
      ended_(std::move(ended)) {
  meter_.begin("hashing", std::count(sizes_.begin(), sizes_.end(), std::nullopt) == 0 ? total_ : 0);
}

void Feeder::chunks(const ChunkerOptions& options, const std::function<void(const Chunk&)>& report) {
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

void Feeder::blake3() {
  std::optional<Blake3> hasher;
  const auto started = [&]() -> Blake3& { return hasher ? *hasher : hasher.emplace(Stream(device_)); };
  alternate([&](ConstSpan bytes) { started().update(bytes); }, [&] { return started().finish(); },
            [&] { hash_batches(); });
}

void Feeder::in_parts(const std::function<void(ConstSpan)>& update, const std::function<Digest()>& finish) {
  alternate(update, finish, [&] {
    BatchReader reader(device_, sized_files(), total_);
    while (const std::optional<Batch> batch = reader.next()) {
      const std::vector<ConstSpan> parts = parts_of(*batch);
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (note(batch->pieces[i])) update(parts[i]);
        if (batch->pieces[i].last) end(batch->pieces[i], finish());
      }
    }
  });
}

void Feeder::tree_digests(DigestKind kind, std::uint64_t segment_size) {
  Digester digester(Stream(device_), kind, segment_size);
  in_parts([&](ConstSpan bytes) { digester.update(bytes); }, [&] { return digester.finish(); });
}

void Feeder::standard_digests(DigestKind kind) {
  Digester digester(Stream(device_), kind);
  alternate([&](ConstSpan bytes) { digester.update(bytes); }, [&] { return digester.finish(); },
            [&] {
              if (!device_.backend().shares_host_memory()) return digest_batches(kind, digester);
              const std::size_t count =
                  std::find(sizes_.begin() + next_, sizes_.end(), std::nullopt) - sizes_.begin() - next_;
              digest_side_by_side(paths_.subspan(next_, count), kind, device_.backend().workers(), meter_, ended_);
              next_ += count;
            });
}

void Feeder::alternate(const std::function<void(ConstSpan)>& update, const std::function<Digest()>& finish,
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

Job Feeder::sized(Job job) const {
  const bool tree = job.work == Work::md5_tree || job.work == Work::sha1_tree;
  job.bytes = tree && total_ < paths_.size() * kMiB ? 0 : total_;
  return job;
}

std::uint64_t Feeder::sum_sizes() const {
  std::uint64_t bytes = 0;
  for (const std::optional<std::uint64_t>& size : sizes_) bytes += size.value_or(0);
  return bytes;
}

std::optional<Error> Feeder::stream_next(const std::function<void(ConstSpan)>& consume) {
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

InputSource Feeder::sized_files() {
  return [this]() -> std::optional<Input> {
    if (next_ == paths_.size() || !sizes_[next_]) return std::nullopt;
    Input input{next_++, {std::make_shared<PosixFile>()}};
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

bool Feeder::note(const Piece& piece) {
  meter_.advance(piece.extent.size);
  if (!failures_.front()) failures_.front() = piece.failure;
  return !failures_.front();
}

void Feeder::end(const Piece& piece, const Digest& digest) {
  ended_({paths_[piece.id], digest, failures_.front()});
  failures_.pop_front();
}

void Feeder::chunk_batches(const ChunkerOptions& options, const std::function<void(const Chunk&)>& report) {
  ChunkedReader reader(device_, options, sized_files(), total_);
  std::uint64_t offset = 0;
  while (const std::optional<ChunkedBatch> batch = reader.next()) {
    batch->for_each_piece([&](const Piece& piece, std::span<const Chunk> chunks) {
      if (piece.first) offset = 0;
      for (const Chunk& chunk : note(piece) ? chunks : chunks.first(0)) {
        report({std::exchange(offset, offset + chunk.size), chunk.size, chunk.hash});
      }
      if (piece.last) end(piece, {});
    });
  }
}

void Feeder::hash_batches() {
  BatchReader reader(device_, sized_files(), total_);
  std::deque<Digest> digests;
  kernels::HashQueue queue(Stream(device_), std::nullopt, [&](const Digest& digest) { digests.push_back(digest); });
  while (const std::optional<Batch> batch = reader.next()) {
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

void Feeder::digest_batches(DigestKind kind, Digester& digester) {
  BatchReader reader(device_, sized_files(), total_);
  const Stream stream(device_);
  while (const std::optional<Batch> batch = reader.next()) {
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

}  // namespace headrace::store
