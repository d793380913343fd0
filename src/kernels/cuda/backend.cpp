#include "kernels/backend.hpp"

#include <algorithm>
#include <utility>

#include "base/sizes.hpp"
#include "device/scratch.hpp"
#include "kernels/bitmap.hpp"
#include "kernels/cuda/kernels.hpp"

// Results are small, so kernels write them straight into pinned memory and no copy follows.
namespace headrace::kernels {
namespace {

using cuda::kTile;

class CudaScanner final : public Scanner {
 public:
  CudaScanner(Stream stream, const ChunkerOptions& options) : stream_(std::move(stream)), options_(options) {}
  ~CudaScanner() override { device::settle(stream_); }

  [[nodiscard]] std::uint64_t slice_size() const override { return kGiB + kMiB; }

  void start(ConstSpan bytes, std::uint64_t position) override {
    // A scan that nobody asked about may still be writing the lists.
    wait();
    const auto skew = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(bytes.data()) % 16);
    const auto end = static_cast<std::uint32_t>(skew + bytes.size());
    const auto tiles = static_cast<std::uint32_t>(divide_up(end, kTile));
    device::ensure_size(lists_, stream_.device(), tiles);
    scan_ = {bytes.data() - skew, skew, end, 0, tiles, lists_.data(), nullptr};
    dense_ = {};
    position_ = position;
    launch(scan_);
    scanned_ = stream_.record();
  }

  std::uint64_t first_candidate(std::uint64_t from, std::uint64_t to) override {
    wait();
    const std::uint64_t end = to + scan_.begin;
    for (std::uint64_t at = from + scan_.begin; at < end; at = (at / kTile + 1) * kTile) {
      const auto tile = static_cast<std::uint32_t>(at / kTile);
      const std::uint64_t offset = first_in_tile(tile, at % kTile);
      if (offset < kTile) return std::min(std::uint64_t{tile} * kTile + offset, end) - scan_.begin;
    }
    return to;
  }

 private:
  // Dense candidates come from repetitive data, so the tiles that follow are likely to be dense too.
  static constexpr std::uint32_t kDenseTiles = 1024;

  void wait() { std::exchange(scanned_, {}).wait(); }

  void launch(const cuda::Scan& scan) const {
    if (options_.kind == ChunkerKind::gear) return cuda::scan_gear(stream_, scan);
    const auto skipped = static_cast<std::uint32_t>(round_up(position_, options_.window.step) - position_);
    cuda::scan_windows(stream_, scan, options_.window, scan.begin + skipped);
  }

  // kTile where there is none.
  std::uint64_t first_in_tile(std::uint32_t tile, std::uint64_t from) {
    const cuda::TileCandidates& list = lists_[tile];
    for (std::uint32_t i = 0; i < std::min<std::uint32_t>(list.count, list.offsets.size()); ++i) {
      if (list.offsets[i] >= from) return list.offsets[i];
    }
    if (list.count <= list.offsets.size()) return kTile;

    if (tile >= dense_.first_tile + dense_.tiles) {
      dense_ = scan_;
      dense_.first_tile = tile;
      dense_.tiles = std::min(kDenseTiles, scan_.tiles - tile);
      device::ensure_size(bitmap_, stream_.device(), std::size_t{dense_.tiles} * kTile / 64);
      dense_.lists = nullptr;
      dense_.bitmap = reinterpret_cast<std::uint32_t*>(bitmap_.data());
      launch(dense_);
      stream_.synchronize();
    }
    return first_set_bit(&bitmap_[std::size_t{tile - dense_.first_tile} * kTile / 64], from, kTile);
  }

  Stream stream_;
  const ChunkerOptions options_;
  std::uint64_t position_ = 0;
  cuda::Scan scan_{};
  cuda::Scan dense_{};
  device::Pinned<cuda::TileCandidates> lists_;
  device::Pinned<std::uint64_t> bitmap_;
  Event scanned_;
};

class CudaHasher final : public SubtreeHasher {
 public:
  explicit CudaHasher(Stream stream) : stream_(std::move(stream)) {}
  ~CudaHasher() override { device::settle(stream_); }

  void start(std::span<const blake3::Subtree> subtrees, const blake3::Mode& mode) override {
    count_ = static_cast<std::uint32_t>(subtrees.size());
    const std::uint32_t leaves = subtrees.back().first_leaf + subtrees.back().leaves();
    const std::uint64_t values_size = leaves * sizeof(blake3::Words);
    device::ensure_size(subtrees_, stream_.device(), count_);
    device::ensure_size(values_, stream_.device(), count_);
    device::ensure_size(scratch_, stream_.device(), values_size + subtrees.size_bytes());

    std::copy(subtrees.begin(), subtrees.end(), subtrees_.data());
    const Span uploaded = scratch_.span().subspan(values_size, subtrees.size_bytes());
    stream_.copy(uploaded, subtrees_.span().subspan(0, uploaded.size()));
    cuda::hash_subtrees(stream_, {reinterpret_cast<const blake3::Subtree*>(uploaded.data()), count_, leaves, mode,
                                  reinterpret_cast<blake3::Words*>(scratch_.span().data()), values_.data()});
    hashed_ = stream_.record();
  }

  std::span<const blake3::Words> values() override {
    hashed_.wait();
    return {values_.data(), count_};
  }

 private:
  Stream stream_;
  device::Pinned<blake3::Subtree> subtrees_;
  device::Pinned<blake3::Words> values_;
  Buffer scratch_;
  std::uint32_t count_ = 0;
  Event hashed_;
};

}  // namespace

std::unique_ptr<Scanner> make_cuda_scanner(const Stream& stream, const ChunkerOptions& options) {
  return std::make_unique<CudaScanner>(stream, options);
}
std::unique_ptr<SubtreeHasher> make_cuda_hasher(const Stream& stream) { return std::make_unique<CudaHasher>(stream); }

}  // namespace headrace::kernels
