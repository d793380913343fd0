#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <random>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/sizes.hpp"
#include "device/scratch.hpp"
#include "headrace/digests.hpp"
#include "headrace/files.hpp"
#include "kernels/blake3_core.hpp"
#include "store/input/batch_reader.hpp"
#include "store/model/costs.hpp"

namespace headrace {
namespace store {
namespace {

constexpr std::uint64_t kFewBytes = 4 * kKiB;
constexpr std::uint64_t kMostBytes = 2 * kGiB;
constexpr std::uint64_t kSegment = 4 * kKiB;
// A job this long shows its steady speed.
constexpr double kSteadySeconds = 0.3;

template <class Job>
double median_seconds(const Job& job) {
  std::array<double, 3> times{};
  for (double& seconds : times) {
    const auto start = std::chrono::steady_clock::now();
    job();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[1];
}

bool is_tree(Work work) { return work == Work::md5_tree || work == Work::sha1_tree; }
DigestKind digest_of(Work work) {
  return work == Work::md5_tree || work == Work::md5_window ? DigestKind::md5 : DigestKind::sha1;
}
ChunkerOptions chunker_of(Work work) {
  if (work == Work::gear) return {};
  return {.kind = ChunkerKind::window, .window = {.hash = digest_of(work)}};
}

class Calibrator {
 public:
  Calibrator(std::string_view device, unsigned threads, double process_seconds)
      : name_(device),
        setting_(setting_of(Work::gear, device, threads)),
        buffered_(most_batched_bytes(setting_.gpu, setting_.threads)),
        most_(std::max(std::min(kMostBytes, spare_host_memory() / 8), 2 * buffered_)),
        stream_(open()),
        host_(Device::open("cpu", {.threads = 1})),
        noise_(stream_.device(), buffered_ / 4),
        batch_(stream_.device(), noise_.size()) {
    std::mt19937_64 random;
    std::generate_n(reinterpret_cast<std::uint64_t*>(noise_.data()), noise_.size() / 8, std::ref(random));
    const double copy_in = time_copy(batch_.span(), noise_.span());
    if (setting_.gpu) {
      shared_.copy_in = copy_in;
      link_out_ = time_copy(noise_.span(), batch_.span());
    }
    const std::uint64_t large = std::min(most_, 4 * buffered_);
    shared_.read = std::max(time_read(large) - time_read(buffered_), 0.0) / static_cast<double>(large - buffered_);
    shared_.start_up = std::max(process_seconds - time_job(Work::gear, kFewBytes), 0.0);
  }

  // The stages are timed one by one on a batch. Whole jobs then show what preparing costs, and how well they overlap.
  Costs measure(Work work) {
    Costs costs = shared_;
    time_stages(work, costs);
    const double per_byte = flow(costs, setting_.gpu);
    std::uint64_t large = 2 * buffered_;
    while (2 * large <= most_ && static_cast<double>(large) * per_byte < kSteadySeconds) large *= 2;

    costs.set_up = time_job(work, kFewBytes);
    const double filled = std::max(time_job(work, buffered_) - costs.set_up, 0.0);
    const double whole = std::max(time_job(work, large) - costs.set_up, filled);
    const auto share = static_cast<double>(buffered_) / static_cast<double>(large);
    costs.buffers = std::max(filled - (whole - filled) * share / (1 - share), 0.0);
    costs.friction = (whole - costs.buffers) / static_cast<double>(large) / per_byte;
    return costs;
  }

 private:
  // A device of its own for each job, since a process pays for its threads and pinned memory.
  [[nodiscard]] Device open() const { return Device::open(name_, {.threads = setting_.threads}); }

  const std::shared_ptr<const PosixFile>& sample(std::uint64_t size) {
    std::shared_ptr<const PosixFile>& file = samples_[size];
    if (file) return file;
    const int fd = ::memfd_create("headrace-sample", MFD_CLOEXEC);
    if (fd < 0) fail_system("create", "a file in memory");
    file = std::make_shared<PosixFile>(PosixFile::adopt(fd, fmt::format("/proc/self/fd/{}", fd)));
    for (std::uint64_t at = 0; at < size; at += noise_.size()) {
      file->write_at(at, {noise_.data(), std::min<std::uint64_t>(noise_.size(), size - at)});
    }
    return file;
  }

  template <class Stage>
  double per_byte_of_batch(const Stage& stage) const {
    return median_seconds(stage) / static_cast<double>(batch_.size());
  }

  [[nodiscard]] double time_copy(Span to, ConstSpan from) const {
    return per_byte_of_batch([&] {
      stream_.copy(to, from);
      stream_.synchronize();
    });
  }

  double time_read(std::uint64_t size) {
    const Input whole{0, {sample(size), 0, size}};
    return median_seconds([&] {
      std::optional<Input> unread = whole;
      BatchReader reader(
          stream_.device(), [&] { return std::exchange(unread, std::nullopt); }, size);
      while (reader.next()) continue;
    });
  }

  double time_job(Work work, std::uint64_t size) {
    constexpr std::array kHashes = {HashAlgorithm::xet, HashAlgorithm::blake3, HashAlgorithm::md5_tree,
                                    HashAlgorithm::sha1_tree};
    const std::filesystem::path path = sample(size)->path();
    const auto require = [](const FileHash& file) {
      if (file.failure) throw Error(*file.failure);
    };
    return median_seconds([&] {
      const auto index = static_cast<std::size_t>(work);
      if (index < kHashes.size()) return hash_files({&path, 1}, kHashes[index], require, {open()});
      chunk_file(path, chunker_of(work), [](const Chunk&) {}, {open()});
    });
  }

  void time_stages(Work work, Costs& costs) const {
    std::uint64_t result_bytes = 0;
    if (is_tree(work)) {
      result_bytes = batch_.size() / kSegment * digest_size(digest_of(work));
      const Buffer digests(stream_.device(), result_bytes);
      Digester digester(host_, digest_of(work));
      costs.kernel = per_byte_of_batch(
          [&] { digest_segments(digest_of(work), batch_.span(), kSegment, digests.span(), stream_); });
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
    costs.copy_out = link_out_ * static_cast<double>(result_bytes) / static_cast<double>(batch_.size());
  }

  const std::string name_;
  const Setting setting_;
  const std::uint64_t buffered_;
  const std::uint64_t most_;
  const Stream stream_;
  const Stream host_;
  const device::Pinned<std::byte> noise_;
  const Buffer batch_;
  std::map<std::uint64_t, std::shared_ptr<const PosixFile>> samples_;
  Costs shared_;  // What all works have in common.
  double link_out_ = 0;
};

}  // namespace
}  // namespace store

void calibrate(std::span<const Work> works, std::string_view device, double process_seconds, unsigned threads) {
  if (!(process_seconds >= 0 && process_seconds <= 3600)) {
    fail(Errc::invalid_argument, "a process takes from 0 to 3600 seconds to start, not {}", process_seconds);
  }
  store::Calibrator calibrator(device, threads, process_seconds);
  for (const Work work : works)
    store::remember_costs(store::setting_of(work, device, threads), calibrator.measure(work));
}

}  // namespace headrace
