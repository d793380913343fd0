#include "kernels/backend.hpp"

#include <algorithm>
#include <utility>

#include "base/shares.hpp"
#include "base/sizes.hpp"
#include "base/trace.hpp"
#include "device/host/host.hpp"
#include "device/scratch.hpp"
#include "kernels/host/blake3.hpp"
#include "kernels/host/simd.hpp"
#include "kernels/xet.hpp"

namespace headrace::kernels {
namespace {

// What a worker takes at a time: enough to fill the lanes, little enough that all workers end together.
constexpr std::uint64_t kPiece = 512 * kKiB;

class HostScanner final : public Scanner {
 public:
  explicit HostScanner(Stream stream) : stream_(std::move(stream)) {}
  ~HostScanner() override { device::settle(stream_); }

  [[nodiscard]] std::uint64_t slice_size() const override { return 68 * kMiB; }

  void start(ConstSpan bytes, std::uint64_t /*position*/) override {
    // A scan that nobody asked about may still be running.
    wait();
    device::launch(stream_, [this, bytes](device::HostBackend& host) {
      const TraceScope trace("scan", bytes.size());
      data_ = host.address(bytes);
      std::vector<std::vector<std::uint64_t>> pieces(divide_up(bytes.size(), kPiece));
      host.workers().parallel_for(pieces.size(), [&](std::size_t piece) {
        simd::scan_gear(data_, piece * kPiece, std::min((piece + 1) * kPiece, bytes.size()), pieces[piece]);
        std::sort(pieces[piece].begin(), pieces[piece].end());
      });
      found_.clear();
      for (const std::vector<std::uint64_t>& piece : pieces) found_.insert(found_.end(), piece.begin(), piece.end());
    });
    scanned_ = stream_.record();
  }

  std::uint64_t first_candidate(std::uint64_t from, std::uint64_t to) override {
    wait();
    const auto next = std::lower_bound(found_.begin(), found_.end(), from);
    // Where the candidate before was no cut after all, the scan has skipped bytes that matter.
    if (const std::uint64_t skipped = next == found_.begin() ? 0 : std::min(next[-1] + xet::kMinChunk, to);
        from < skipped) {
      if (const std::uint64_t candidate = simd::first_gear_candidate(data_, from, skipped); candidate < skipped) {
        return candidate;
      }
    }
    return next == found_.end() ? to : std::min(*next, to);
  }

 private:
  void wait() { std::exchange(scanned_, {}).wait(); }

  Stream stream_;
  const std::byte* data_ = nullptr;
  std::vector<std::uint64_t> found_;
  Event scanned_;
};

class HostHasher final : public SubtreeHasher {
 public:
  explicit HostHasher(Stream stream) : stream_(std::move(stream)) {}
  ~HostHasher() override { device::settle(stream_); }

  void start(std::span<const blake3::Subtree> subtrees, const blake3::Mode& mode) override {
    values_.resize(subtrees.size());
    device::launch(stream_, [subtrees, mode, values = values_.data()](device::HostBackend& host) {
      const TraceScope trace("hash");
      const auto weight = [&](std::size_t i) { return std::max<std::uint64_t>(subtrees[i].size, blake3::kLeaf); };
      in_weighted_shares(host.workers(), subtrees.size(), kPiece, weight, [&](std::size_t first, std::size_t end) {
        std::vector<blake3::Subtree> mine(subtrees.data() + first, subtrees.data() + end);
        for (blake3::Subtree& subtree : mine) subtree.data = host.address({subtree.data, subtree.size, Memory::device});
        blake3::hash_subtrees(mine, mode, values + first);
      });
    });
    hashed_ = stream_.record();
  }

  std::span<const blake3::Words> values() override {
    hashed_.wait();
    return values_;
  }

 private:
  Stream stream_;
  std::vector<blake3::Words> values_;
  Event hashed_;
};

}  // namespace

std::unique_ptr<Scanner> make_host_gear_scanner(const Stream& stream) { return std::make_unique<HostScanner>(stream); }
std::unique_ptr<SubtreeHasher> make_host_hasher(const Stream& stream) { return std::make_unique<HostHasher>(stream); }

}  // namespace headrace::kernels
