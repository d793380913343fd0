#include <numeric>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "kernels/codes/host/erasure.hpp"
#include "store/protection/blocks.hpp"

namespace headrace::store {
namespace {

// One pass over the data writes one stripe of parity, and keeps as many more as fit in this.
constexpr std::uint64_t kHeldParity = 32 * kMiB;

class ParityOutput final : public Disk::Output {
 public:
  ParityOutput(Disk& disk, std::string path, Parity parity)
      : disk_(disk), path_(std::move(path)), parity_(parity), file_(disk.create(path_)) {}

  // A full block stays open until more comes, since the last one gets another note.
  void append(ByteView bytes) override {
    while (!bytes.empty()) {
      if (filled_ == kPayload) close(0);
      const std::size_t count = std::min<std::size_t>(bytes.size(), kPayload - filled_);
      std::memcpy(open_block() + filled_, bytes.data(), count);
      filled_ += count;
      size_ += count;
      bytes = bytes.subspan(count);
    }
  }

  void finish() override {
    const std::uint64_t rows = count_rows(size_, parity_);
    while (closed_ < rows * parity_.data) {
      std::fill(open_block() + filled_, open_block() + kPayload, std::byte{});
      close(size_ + 1);
    }
    if (closed_ % kBlocksAtOnce != 0) file_->append(std::span(buffer_).first(closed_ % kBlocksAtOnce * kParityBlock));

    const TraceScope trace("parity", size_);
    const auto data = disk_.open(path_);
    const std::uint64_t in_a_pass = 1 + kHeldParity / (rows * kParityBlock);
    for (std::uint64_t done = 0; done < parity_.parity; done += in_a_pass) {
      std::vector<unsigned> stripes(std::min(in_a_pass, parity_.parity - done));
      std::iota(stripes.begin(), stripes.end(), parity_.data + done);
      write_parity(*data, rows, stripes);
    }
    file_->finish();
  }

 private:
  std::byte* open_block() { return &buffer_[closed_ % kBlocksAtOnce * kParityBlock]; }

  void close(std::uint64_t note) {
    checker_.close(open_block(), closed_, note);
    filled_ = 0;
    if (++closed_ % kBlocksAtOnce == 0) file_->append(buffer_);
  }

  // Mixes whole blocks, which is quicker, and then writes their notes and checks anew.
  void write_parity(const Disk::Input& data, std::uint64_t rows, std::span<const unsigned> stripes) {
    std::vector<unsigned> given(parity_.data);
    std::iota(given.begin(), given.end(), 0);
    const kernels::StripeMixer mixer(kernels::erasure_factors(parity_.data, given, stripes), parity_.data);
    const std::uint64_t step = std::min(rows, kBlocksAtOnce / 2);
    Bytes sources(parity_.data * step * kParityBlock);
    Bytes held((stripes.size() - 1) * rows * kParityBlock);
    std::vector<const std::byte*> from(parity_.data);
    std::vector<std::byte*> to(stripes.size(), buffer_.data());
    for (std::uint64_t row = 0; row < rows; row += step) {
      const std::uint64_t count = std::min(step, rows - row);
      for (unsigned stripe = 0; stripe < parity_.data; ++stripe) {
        from[stripe] =
            read_back(data, stripe * rows + row, {&sources[stripe * step * kParityBlock], count * kParityBlock});
      }
      for (std::size_t i = 1; i < to.size(); ++i) to[i] = &held[((i - 1) * rows + row) * kParityBlock];
      mixer.mix(from, to, count * kParityBlock);
      for (std::size_t i = 0; i < to.size(); ++i) {
        for (std::uint64_t at = 0; at < count; ++at)
          checker_.close(to[i] + at * kParityBlock, stripes[i] * rows + row + at, size_ + 1);
      }
      file_->append({to[0], count * kParityBlock});
    }
    if (!held.empty()) file_->append(held);
  }

  const std::byte* read_back(const Disk::Input& data, std::uint64_t first, std::span<std::byte> into) const {
    data.read(first * kParityBlock, into);
    for (std::uint64_t at = 0; at < into.size(); at += kParityBlock) {
      if (!checker_.is_sound(&into[at], first++))
        fail(Errc::io, "{}/{} does not read back as it was written", disk_.location(), path_);
    }
    return into.data();
  }

  Disk& disk_;
  const std::string path_;
  const Parity parity_;
  const BlockChecker checker_{path_};
  const std::unique_ptr<Disk::Output> file_;
  Bytes buffer_ = Bytes(kBlocksAtOnce * kParityBlock);
  std::uint64_t size_ = 0;
  std::uint64_t closed_ = 0;
  std::uint64_t filled_ = 0;
};

}  // namespace

std::uint64_t size_with_parity(std::uint64_t size, Parity parity) {
  return count_rows(size, parity) * (parity.data + parity.parity) * kParityBlock;
}

std::unique_ptr<Disk::Output> create_with_parity(Disk& disk, const std::string& path, Parity parity) {
  return std::make_unique<ParityOutput>(disk, path, parity);
}

}  // namespace headrace::store
