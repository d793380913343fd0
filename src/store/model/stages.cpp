#include "store/model/stages.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/sizes.hpp"
#include "headrace/digests.hpp"
#include "headrace/files.hpp"
#include "kernels/blake3_core.hpp"
#include "store/input/batch_reader.hpp"

namespace headrace::store {
namespace {

constexpr std::uint64_t kSegment = 4 * kKiB;

bool is_tree(Work work) { return work == Work::md5_tree || work == Work::sha1_tree; }
DigestKind digest_of(Work work) {
  return work == Work::md5_tree || work == Work::md5_window ? DigestKind::md5 : DigestKind::sha1;
}
ChunkerOptions chunker_of(Work work) {
  if (work == Work::gear) return {};
  return {.kind = ChunkerKind::window, .window = {.hash = digest_of(work)}};
}

}  // namespace

double median_seconds(const std::function<void()>& job, std::size_t least, std::size_t most) {
  std::vector<double> times;
  for (double all = 0; times.size() < least || (times.size() < most && all < 0.5); all += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    job();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[(times.size() - 1) / 2];
}

void do_work(Work work, const PosixFile& file, const Device& device) {
  const std::filesystem::path path = file.path();
  if (work == Work::md5_window || work == Work::sha1_window) {
    return chunk_file(path, chunker_of(work), [](const Chunk&) {}, {device});
  }
  const HashAlgorithm algorithm = work == Work::gear       ? HashAlgorithm::xet
                                  : work == Work::blake3   ? HashAlgorithm::blake3
                                  : work == Work::md5_tree ? HashAlgorithm::md5_tree
                                                           : HashAlgorithm::sha1_tree;
  const auto require = [](const FileHash& hashed) {
    if (hashed.failure) throw Error(*hashed.failure);
  };
  hash_files({&path, 1}, {algorithm}, require, {device});
}

StageTimer::StageTimer(const Device& device, ByteView noise)
    : stream_(device),
      host_(Device::open("cpu", {.threads = 1})),
      noise_(device, noise.size()),
      batch_(device, noise.size()) {
  std::copy(noise.begin(), noise.end(), noise_.data());
  const double copy_in = time_copy(batch_.span(), noise_.span());
  if (device.backend().shares_host_memory()) return;
  link_in_ = copy_in;
  link_out_ = time_copy(noise_.span(), batch_.span());
}

double StageTimer::per_byte_of_batch(const std::function<void()>& stage) const {
  return median_seconds(stage) / static_cast<double>(batch_.size());
}

double StageTimer::time_copy(Span to, ConstSpan from) const {
  return per_byte_of_batch([&] {
    stream_.copy(to, from);
    stream_.synchronize();
  });
}

double StageTimer::seconds_to_read(const std::shared_ptr<const PosixFile>& file) const {
  const auto size = static_cast<std::uint64_t>(file->status().st_size);
  return median_seconds([&] {
    std::optional<Input> unread = Input{0, {file, 0, size}};
    BatchReader reader(
        stream_.device(), [&] { return std::exchange(unread, std::nullopt); }, size);
    while (reader.next()) continue;
  });
}

void StageTimer::time_stages(Work work, Costs& costs) const {
  std::uint64_t result_bytes = 0;
  if (is_tree(work)) {
    result_bytes = batch_.size() / kSegment * digest_size(digest_of(work));
    const Buffer digests(stream_.device(), result_bytes);
    Digester digester(host_, digest_of(work));
    costs.kernel =
        per_byte_of_batch([&] { digest_segments(digest_of(work), batch_.span(), kSegment, digests.span(), stream_); });
    costs.postprocessing = per_byte_of_batch([&] { digester.update(noise_.span().subspan(0, result_bytes)); });
  } else if (work == Work::blake3) {
    result_bytes = batch_.size() / blake3::kSubtree * sizeof(Digest);
    Blake3 hasher(stream_);
    costs.kernel = per_byte_of_batch([&] {
      hasher.update(batch_.span());
      hasher.finish();
    });
  } else {
    Chunker chunker(stream_, chunker_of(work));
    std::vector<Chunk> chunks;
    costs.kernel = per_byte_of_batch([&] {
      chunks = chunker.update(batch_.span());
      chunker.finish();
    });
    result_bytes = chunks.size() * sizeof(Chunk);
    if (work == Work::gear) {
      costs.postprocessing = per_byte_of_batch([&] {
        XetHasher hasher;
        for (const Chunk& chunk : chunks) hasher.add(chunk);
      });
    }
  }
  costs.copy_in = link_in_;
  costs.copy_out = link_out_ * static_cast<double>(result_bytes) / static_cast<double>(batch_.size());
}

}  // namespace headrace::store
