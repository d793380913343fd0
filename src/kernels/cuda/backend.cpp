#include "kernels/backend.hpp"

#include <algorithm>
#include <bit>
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
    scanned_.wait();
    const auto skew = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(bytes.data()) % 16);
    const auto end = static_cast<std::uint32_t>(skew + bytes.size());
    const auto tiles = static_cast<std::uint32_t>(divide_up(end, kTile));
    device::ensure_size(lists_, stream_.device(), tiles);
    scan_ = {bytes.data() - skew, skew, end, 0, tiles, lists_.data(), nullptr};
    dense_ = {};
    position_ = position;
    launch(scan_);
    scanned_ = stream_.record();
    next_ = nullptr;
  }

  std::uint64_t first_candidate(std::uint64_t from, std::uint64_t to) override {
    if (next_ == nullptr) gather();
    from += scan_.begin;
    for (;; ++next_) {
      if (*next_ / 2 < from) continue;
      const std::uint64_t found = *next_ % 2 == 0 ? *next_ / 2 : first_in_dense_tile(*next_ / 2 / kTile, from);
      if (found <= *next_ / 2) return std::min(found - scan_.begin, to);
    }
  }

 private:
  // Dense candidates come from repetitive data, so the tiles that follow are likely to be dense too.
  static constexpr std::uint32_t kDenseTiles = 1024;

  // The host has only 60 ns for a chunk, and would mispredict a branch on each tile's count. So every list is copied
  // whole, and the next overwrites what it did not use.
  void gather() {
    scanned_.wait();
    constexpr std::uint32_t kListed = cuda::TileCandidates::kListed;
    marks_.resize(std::max(marks_.size(), std::size_t{scan_.tiles} * kListed + 1));
    std::uint32_t* mark = marks_.data();
    for (std::uint32_t tile = 0; tile < scan_.tiles; ++tile) {
      const auto list = std::bit_cast<std::array<std::uint16_t, kListed + 1>>(lists_[tile]);
      if (list.back() > kListed) [[unlikely]] {
        *mark++ = 2 * (tile + 1) * kTile - 1;
        continue;
      }
      for (std::size_t i = 0; i < list.size(); ++i) mark[i] = 2 * (tile * kTile + list[i]);
      mark += list.back();
    }
    *mark = UINT32_MAX - 1;
    next_ = marks_.data();
  }

  void launch(const cuda::Scan& scan) const {
    if (options_.kind == ChunkerKind::gear) return cuda::scan_gear(stream_, scan);
    const auto skipped = static_cast<std::uint32_t>(round_up(position_, options_.window.step) - position_);
    cuda::scan_windows(stream_, scan, options_.window, scan.begin + skipped);
  }

  // The tile's end where there is none.
  std::uint64_t first_in_dense_tile(std::uint32_t tile, std::uint64_t from) {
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
    const std::uint64_t origin = std::uint64_t{dense_.first_tile} * kTile;
    const std::uint64_t begin = std::uint64_t{tile} * kTile;
    return origin + first_set_bit(bitmap_.data(), std::max(from, begin) - origin, begin + kTile - origin);
  }

  Stream stream_;
  const ChunkerOptions options_;
  std::uint64_t position_ = 0;
  cuda::Scan scan_{};
  cuda::Scan dense_{};
  device::Pinned<cuda::TileCandidates> lists_;
  device::Pinned<std::uint64_t> bitmap_;
  Event scanned_;
  // In order: twice the offset of each listed candidate, and for each dense tile twice its last offset plus one.
  std::vector<std::uint32_t> marks_;
  const std::uint32_t* next_ = nullptr;  // Null until they are gathered.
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
