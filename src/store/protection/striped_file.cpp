#include <algorithm>

#include "base/error.hpp"
#include "kernels/codes/host/erasure.hpp"
#include "store/protection/blocks.hpp"

namespace headrace::store {

// Keeps its tables, since the next block most often lacks the same stripes.
class StripedFile::Rebuilder {
 public:
  explicit Rebuilder(const StripedFile& file) : file_(file) {}

  // `good`; or else whether what stood in the way may pass. `into` changes only in the first case.
  State rebuild(std::uint64_t number, std::byte* into) {
    const auto [data, parity] = file_.parity_;
    const std::uint64_t rows = file_.rows_;
    if (rows == 0) return State::bad;
    if (is_padding(number)) {
      std::fill_n(into, kPayload, std::byte{});
      checker_.close(into, number, note_for(number, file_.size_));
      return State::good;
    }
    row_.resize(data * kParityBlock);
    const auto wanted = static_cast<unsigned>(number / rows);
    std::vector<unsigned> stripes;
    std::vector<const std::byte*> blocks;
    State obstacle = State::bad;
    for (unsigned stripe = 0; stripe < data + parity && blocks.size() < data; ++stripe) {
      if (stripe == wanted) continue;
      const std::span block(&row_[blocks.size() * kParityBlock], kParityBlock);
      const State state = read_block(stripe * rows + number % rows, block);
      obstacle = std::max(obstacle, state);
      if (state != State::good) continue;
      stripes.push_back(stripe);
      blocks.push_back(block.data());
    }
    if (blocks.size() < data) return obstacle;
    stripes.push_back(wanted);
    if (stripes != mixed_) {
      mixer_.emplace(kernels::erasure_factors(data, std::span(stripes).first(data), {&wanted, 1}), data);
      mixed_ = stripes;
    }
    mixer_->mix(blocks, {&into, 1}, kPayload);
    checker_.close(into, number, note_for(number, file_.size_));
    return State::good;
  }

 private:
  // That is known without reading it, which lets a small file lose more.
  [[nodiscard]] bool is_padding(std::uint64_t number) const {
    return number >= blocks_with_contents(file_.size_) && number < file_.parity_.data * file_.rows_;
  }

  [[nodiscard]] State read_block(std::uint64_t number, std::span<std::byte> into) const {
    if (!is_padding(number)) return file_.read_blocks(number, into)[0];
    std::fill(into.begin(), into.end(), std::byte{});
    return State::good;
  }

  const StripedFile& file_;
  const BlockChecker checker_{file_.path_};
  Bytes row_;
  std::vector<unsigned> mixed_;
  std::optional<kernels::StripeMixer> mixer_;
};

StripedFile::StripedFile(std::unique_ptr<Disk::Input> file, std::string path, Parity parity,
                         std::shared_ptr<std::atomic<std::uint64_t>> rebuilt)
    : file_(std::move(file)), path_(std::move(path)), parity_(parity), rebuilt_(std::move(rebuilt)) {
  find_size();
}

// The last sound block tells, unless all from the end of the contents on are gone.
void StripedFile::find_size() {
  Bytes block(kParityBlock);
  bool may_pass = false;
  for (std::uint64_t end = file_->size() / kParityBlock; end > 0; --end) {
    const State state = read_blocks(end - 1, block)[0];
    may_pass |= state == State::unreadable;
    if (state != State::good) continue;
    const std::uint64_t note = note_in(block.data());
    size_ = end * kPayload;
    if (note == 0 || note - 1 > size_) break;
    size_ = note - 1;
    rows_ = count_rows(size_, parity_);
    return;
  }
  // What is left would pass for a file that is certainly cut short.
  if (may_pass) fail(Errc::io, "the end of {} cannot be read", path_);
}

std::vector<StripedFile::State> StripedFile::read_blocks(std::uint64_t first, std::span<std::byte> into) const {
  const std::uint64_t start = first * kParityBlock;
  const std::uint64_t present = std::min<std::uint64_t>(into.size(), file_->size() - std::min(start, file_->size()));
  std::fill(into.begin() + static_cast<std::ptrdiff_t>(present), into.end(), std::byte{});
  const bool failed = present > 0 && damage_in([&] { file_->read(start, into.first(present)); });
  const BlockChecker checker(path_);
  std::vector<State> states(into.size() / kParityBlock, State::unreadable);
  for (std::size_t i = 0; i < states.size(); ++i) {
    const std::span block = into.subspan(i * kParityBlock, kParityBlock);
    if (!failed) {
      states[i] =
          (i + 1) * kParityBlock <= present && checker.is_sound(block.data(), first + i) ? State::good : State::bad;
    } else if (states.size() > 1) {
      states[i] = read_blocks(first + i, block)[0];
    }
  }
  return states;
}

void StripedFile::read(std::uint64_t offset, std::span<std::byte> into) const {
  if (offset > size_ || into.size() > size_ - offset) fail(Errc::truncated, "{} is cut short", path_);
  Rebuilder rebuilder(*this);
  const std::uint64_t end = divide_up(offset + into.size(), kPayload);
  const auto buffer = std::make_unique_for_overwrite<std::byte[]>(  // NOLINT(modernize-avoid-c-arrays)
      std::min(kBlocksAtOnce, end - offset / kPayload) * kParityBlock);
  while (!into.empty()) {
    std::uint64_t number = offset / kPayload;
    std::byte* block = buffer.get();
    for (const State state : read_blocks(number, {block, std::min(kBlocksAtOnce, end - number) * kParityBlock})) {
      if (state != State::good) {
        if (const State rebuilding = rebuilder.rebuild(number, block); rebuilding != State::good) {
          fail(std::max(state, rebuilding) == State::unreadable ? Errc::io : Errc::damaged,
               "{} has more damage than its parity covers", path_);
        }
        ++*rebuilt_;
      }
      const std::size_t count = std::min<std::size_t>(into.size(), kPayload - offset % kPayload);
      std::memcpy(into.data(), block + offset % kPayload, count);
      into = into.subspan(count);
      offset += count;
      block += kParityBlock;
      ++number;
    }
  }
}

StripedFile::Damage StripedFile::examine(Disk::Output* mended) const {
  if (rows_ == 0) {
    const std::uint64_t unknown = std::max<std::uint64_t>(file_->size() / kParityBlock - size_ / kPayload, 1);
    return {unknown, unknown};
  }
  const std::uint64_t blocks = rows_ * (parity_.data + parity_.parity);
  Damage damage{divide_up(std::max(file_->size(), blocks * kParityBlock), kParityBlock) - blocks};
  Rebuilder rebuilder(*this);
  Bytes buffer;
  for (std::uint64_t first = 0; first < blocks; first += kBlocksAtOnce) {
    buffer.resize(std::min(kBlocksAtOnce, blocks - first) * kParityBlock);
    const std::vector<State> states = read_blocks(first, buffer);
    for (std::size_t i = 0; i < states.size(); ++i) {
      if (states[i] == State::good) continue;
      ++damage.blocks;
      const State rebuilding = rebuilder.rebuild(first + i, &buffer[i * kParityBlock]);
      if (rebuilding == State::good) continue;
      ++damage.lost;
      damage.may_pass |= states[i] == State::unreadable;
    }
    if (mended != nullptr) mended->append(buffer);
  }
  return damage;
}

}  // namespace headrace::store
