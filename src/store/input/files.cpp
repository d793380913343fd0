#include "headrace/files.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "kernels/cutter.hpp"
#include "store/input/feeder.hpp"

namespace headrace {
namespace {

using Path = std::filesystem::path;
using model::Work;
using store::Feeder;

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
