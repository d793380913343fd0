#include "formats/matrix_market.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <new>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/sizes.hpp"
#include "formats/matrix_market_syntax.hpp"

namespace headrace::formats {
namespace {

using namespace matrix_market;

// Small enough that the text and its entries are still in the cache when they are next needed.
constexpr std::size_t kBlockSize = 256 * kKiB;
static_assert(kBlockSize >= 2 * kLongestLine);

// Cuts a file into blocks of whole lines.
class Blocks {
 public:
  explicit Blocks(const PosixFile& file) : file_(file) {}

  [[nodiscard]] bool ended() const { return ended_; }

  // A view of `buffer`. The middle of a long comment may be left out. A line that Lines will refuse may come in part,
  // and is then the last.
  std::string_view next(std::string& buffer) {
    buffer.resize(kBlockSize);
    std::size_t size = unfinished_.copy(buffer.data(), buffer.size());
    while (true) {
      size += file_.read(std::as_writable_bytes(std::span(buffer).subspan(size)));
      const std::string_view text(buffer.data(), size);
      if (size < kBlockSize) return last(text);
      // A CR at the very end waits for the LF that may belong to it.
      const std::size_t end = text.find_last_of("\r\n", size - (text.back() == '\r' ? 2 : 1));
      if (end != std::string_view::npos) {
        unfinished_ = text.substr(end + 1);
        return text.substr(0, end + 1);
      }
      // The margin is for a byte order mark.
      constexpr std::size_t kKept = kLongestLine + 8;
      if (text.find('%') >= kKept || text.find('\0') != std::string_view::npos) return last(text);
      buffer[kKept] = text.back();
      size = kKept + 1;
    }
  }

 private:
  std::string_view last(std::string_view text) {
    ended_ = true;
    return text;
  }

  const PosixFile& file_;
  std::string unfinished_;
  bool ended_ = false;
};

// Gathers the entries of one block after another.
class Matrix {
 public:
  Matrix(const PosixFile& file, const Header& header) : path_(file.path()), header_(header), row_(top_of(0)) {
    const struct stat status = file.status();
    if (S_ISREG(status.st_mode)) file_size_ = status.st_size;
    result_.height = header.height;
    result_.width = header.width;
    result_.type = header.integers() ? DType::int64 : DType::float64;
  }

  // `entries` came from `text_size` bytes that ended with `line`.
  void append(const Entries& entries, std::size_t text_size, std::uint64_t line) {
    const Entries& placed = header_.array ? place(entries.values) : entries;
    text_size_ += text_size;
    const std::uint64_t needed = result_.rows.size() + placed.rows.size();
    if (needed > result_.rows.capacity() && !grow(needed)) {
      fail(Errc::out_of_memory, "read {}: line {}: {} entries do not fit in the host's memory", path_, line,
           header_.count);
    }
    result_.rows.insert(result_.rows.end(), placed.rows.begin(), placed.rows.end());
    result_.columns.insert(result_.columns.end(), placed.columns.begin(), placed.columns.end());
    const ByteView values = std::as_bytes(std::span(placed.values));
    result_.values.insert(result_.values.end(), values.begin(), values.end());
  }

  MatrixEntries take() { return std::move(result_); }

 private:
  // An array goes down each column in turn; with symmetry, only below the diagonal or from it.
  [[nodiscard]] std::uint64_t top_of(std::uint64_t column) const {
    return header_.symmetry == Symmetry::general ? 0 : column + (header_.symmetry == Symmetry::skew ? 1 : 0);
  }

  const Entries& place(const std::vector<std::uint64_t>& values) {
    placed_.clear();
    for (const std::uint64_t value : values) {
      if (!header_.is_zero(value)) placed_.add(header_, row_, column_, value);
      if (++row_ == header_.height) row_ = top_of(++column_);
    }
    return placed_;
  }

  // Goes by the entries seen and the text still to come. The size line may lie, so it only ever lowers the guess.
  bool grow(std::uint64_t needed) {
    const std::uint64_t value_size = header_.has_values() ? sizeof(std::uint64_t) : 0;
    const std::uint64_t entry_size = 2 * sizeof(std::uint32_t) + value_size;
    const double growth = std::max(2.0, 1.25 * static_cast<double>(file_size_) / static_cast<double>(text_size_));
    const double claimed = static_cast<double>(header_.count) * (header_.symmetry == Symmetry::general ? 1 : 2);
    double wanted = std::min(static_cast<double>(needed) * growth, claimed);
    // Asking costs more than reading a small file.
    if (wanted * entry_size > kMiB) {
      const std::uint64_t spare = spare_host_memory() / 8 * 7;
      const std::uint64_t held = result_.rows.size();
      const std::uint64_t most = held + spare / entry_size;
      // While a vector moves, there are two of it.
      if (needed > most || held * std::max(value_size, sizeof(std::uint32_t)) > spare) return false;
      wanted = std::min(wanted, static_cast<double>(most));
    }
    try {
      const auto capacity = static_cast<std::size_t>(wanted);
      result_.values.reserve(capacity * value_size);
      result_.columns.reserve(capacity);
      result_.rows.reserve(capacity);
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  const std::string_view path_;
  const Header header_;
  std::uint64_t file_size_ = 0;  // Unknown for a pipe.
  std::uint64_t text_size_ = 0;
  std::uint64_t row_;
  std::uint64_t column_ = 0;
  Entries placed_;
  MatrixEntries result_;
};

// Each thread reads a block, parses it, and waits until those before it are in the matrix. Only a thread whose turn it
// is may fail, so the first fault in the file is the one reported.
class Body {
 public:
  Body(const PosixFile& file, Blocks& blocks, const Header& header, std::uint64_t lines)
      : path_(file.path()), header_(header), blocks_(blocks), matrix_(file, header), lines_(lines) {}

  // `first` is what was read with the header.
  MatrixEntries read(std::string_view first, ThreadPool& workers) {
    Block block{first};
    append(block);
    workers.parallel_for(blocks_.ended() ? 0 : std::max(workers.size(), 1U), [&](std::size_t) { take_part(); });
    if (count_ < header_.count) {
      fail(Errc::truncated, "read {}: line {}: the file ends after {} of {} entries", path_, lines_, count_,
           header_.count);
    }
    return matrix_.take();
  }

 private:
  struct Block {
    std::string_view text;
    Entries entries;
    bool parsed = false;
    std::uint64_t count = 0;
    std::uint64_t lines = 0;
  };

  void parse(Block& block, std::uint64_t lines_before, std::uint64_t most) const {
    Lines lines(path_, block.text, lines_before);
    block.count = parse_entries(header_, lines, most, block.entries);
    block.lines = lines.number() - lines_before;
    block.parsed = true;
  }

  void append(Block& block) {
    // Only now is it known what the lines' numbers are, and how many entries are too many.
    const std::uint64_t left = header_.count - count_;
    if (!block.parsed || block.count > left) parse(block, lines_, left);
    count_ += block.count;
    lines_ += block.lines;
    matrix_.append(block.entries, block.text.size(), lines_);
  }

  void take_part() {
    std::string buffer;
    Block block;
    while (true) {
      std::unique_lock reading(read_mutex_);
      if (failed_ || blocks_.ended()) return;
      const std::uint64_t turn = turns_given_++;
      std::exception_ptr unread;
      try {
        block.parsed = false;
        block.text = blocks_.next(buffer);
        reading.unlock();
        parse(block, 0, UINT64_MAX);
      } catch (...) {
        // A failure to parse comes again in `append`.
        if (reading) {
          unread = std::current_exception();
          reading.unlock();
        }
      }

      std::unique_lock lock(turn_mutex_);
      turn_passed_.wait(lock, [&] { return failed_ || turn_ == turn; });
      if (failed_) return;
      try {
        if (unread) std::rethrow_exception(unread);
        append(block);
      } catch (...) {
        failed_ = true;
        turn_passed_.notify_all();
        throw;
      }
      ++turn_;
      turn_passed_.notify_all();
    }
  }

  const std::string_view path_;
  const Header header_;
  std::atomic<bool> failed_ = false;

  std::mutex read_mutex_;
  Blocks& blocks_;
  std::uint64_t turns_given_ = 0;

  std::mutex turn_mutex_;
  std::condition_variable turn_passed_;
  std::uint64_t turn_ = 0;
  Matrix matrix_;
  std::uint64_t lines_;
  std::uint64_t count_ = 0;
};

}  // namespace

MatrixEntries read_matrix_market(const PosixFile& file, ThreadPool& workers) {
  Blocks blocks(file);
  std::string buffer;
  HeaderParser parser;
  Lines lines(file.path(), open_text(file.path(), blocks.next(buffer)), 0);
  while (true) {
    if (const std::optional<Header> header = parser.parse(lines)) {
      return Body(file, blocks, *header, lines.number()).read(lines.rest(), workers);
    }
    if (blocks.ended()) parser.refuse_end(lines);
    lines = Lines(file.path(), blocks.next(buffer), lines.number());
  }
}

}  // namespace headrace::formats
