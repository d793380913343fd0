#pragma once

#include <deque>

#include "base/progress.hpp"
#include "headrace/files.hpp"
#include "store/input/batch_reader.hpp"
#include "store/input/choose_device.hpp"

namespace headrace::store {

// Feeds files, in order, to a chunker or a hash.
class Feeder {
 public:
  // Called at the end of each file. `chunks` sets no digest.
  using Ended = std::function<void(FileHash)>;

  // The job's bytes are filled in here.
  Feeder(std::span<const std::filesystem::path> paths, const Execution& execution, Job job, Ended ended);
  [[nodiscard]] const Device& device() const { return device_; }

  void chunks(const ChunkerOptions& options, const std::function<void(const Chunk&)>& report);
  void blake3();
  // Calls `update` with each part of a file, and `finish` at its end.
  void in_parts(const std::function<void(ConstSpan)>& update, const std::function<Digest()>& finish);
  void tree_digests(DigestKind kind, std::uint64_t segment_size);
  void standard_digests(DigestKind kind);

 private:
  // Streams the files whose size is not known, and has `take_sized` deal with each run of the others.
  void alternate(const std::function<void(ConstSpan)>& update, const std::function<Digest()>& finish,
                 const std::function<void()>& take_sized);
  // Trees are hashed a file at a time, and a small one does not keep a GPU busy.
  [[nodiscard]] Job sized(Job job) const;
  [[nodiscard]] std::uint64_t sum_sizes() const;
  std::optional<Error> stream_next(const std::function<void(ConstSpan)>& consume);
  // Gives files up to the next that must be streamed. One that cannot be opened passes as an empty input.
  InputSource sized_files();
  // True while the piece's file has been read without fault.
  bool note(const Piece& piece);
  void end(const Piece& piece, const Digest& digest);
  void chunk_batches(const ChunkerOptions& options, const std::function<void(const Chunk&)>& report);
  void hash_batches();
  // Files that lie whole in a batch are hashed together. The others are for `digester`.
  void digest_batches(DigestKind kind, Digester& digester);

  const std::span<const std::filesystem::path> paths_;
  const std::vector<std::optional<std::uint64_t>> sizes_;
  const std::uint64_t total_ = sum_sizes();
  const Device device_;
  ProgressMeter meter_;
  const Ended ended_;
  std::size_t next_ = 0;
  std::deque<std::optional<Error>> failures_;  // Of the files that have been opened and not ended.
  Bytes buffer_;
};

}  // namespace headrace::store
