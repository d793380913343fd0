#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/sizes.hpp"

// What the lines of a Matrix Market file mean, wherever they came from.
namespace headrace::formats::matrix_market {

// Without its comment.
inline constexpr std::size_t kLongestLine = 64 * kKiB;

// Walks whole lines, which end in LF, CRLF or CR. Refuses those that are too long or hold a NUL.
class Lines {
 public:
  Lines(std::string_view path, std::string_view text, std::uint64_t lines_before);

  bool advance();
  [[nodiscard]] std::string_view path() const { return path_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] std::string_view whole() const { return whole_; }
  // Without its comment and leading blanks.
  [[nodiscard]] std::string_view content() const { return content_; }
  [[nodiscard]] std::string_view rest() const { return text_.substr(next_); }

  template <class... Args>
  [[noreturn]] void refuse(Errc code, fmt::format_string<Args...> format, Args&&... args) const {
    fail(code, "read {}: line {}: {}", path_, number_, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  [[nodiscard]] std::size_t find(char wanted) const;

  std::string_view path_;
  std::string_view text_;
  std::string_view whole_;
  std::string_view content_;
  std::uint64_t number_;
  std::size_t next_ = 0;
  // Where each comes next, or the size of the text. Kept, so that one that is absent is looked for only once.
  std::size_t line_feed_;
  std::size_t return_;
  std::size_t percent_;
  std::size_t nul_;
};

enum class Field { real, integer, unsigned_integer, pattern };
enum class Symmetry { general, symmetric, skew };

struct Header {
  bool array = false;
  Field field = Field::real;
  Symmetry symmetry = Symmetry::general;
  std::uint64_t height = 0;
  std::uint64_t width = 0;
  std::uint64_t count = 0;  // Of the lines that hold an entry.

  [[nodiscard]] bool integers() const { return field == Field::integer || field == Field::unsigned_integer; }
  // The mirrored half of a skew-symmetric pattern is -1.
  [[nodiscard]] bool has_values() const { return field != Field::pattern || symmetry == Symmetry::skew; }
  // A double has two zeros.
  [[nodiscard]] bool is_zero(std::uint64_t value) const { return (integers() ? value : value << 1) == 0; }
};

// Comments may spread a header over any number of texts.
class HeaderParser {
 public:
  // Stops after the size line. Nothing if `lines` ends before it.
  std::optional<Header> parse(Lines& lines);
  [[noreturn]] void refuse_end(const Lines& lines) const;

 private:
  std::optional<Header> banner_;
  // The first line that is not blank, which is to blame if no banner comes.
  std::uint64_t first_number_ = 0;
  std::string first_quoted_;
};

// The entries of some lines, in their order. Values are the bits of a double or an int64.
struct Entries {
  void clear();
  // Followed by its mirror image, where it has one.
  void add(const Header& header, std::uint32_t row, std::uint32_t column, std::uint64_t value);

  std::vector<std::uint32_t> rows;
  std::vector<std::uint32_t> columns;
  std::vector<std::uint64_t> values;
};

// Replaces `into`, and returns how many lines held an entry, refusing more than `most`. Of an array it gives the
// values alone, zeros included: their positions depend on the lines before.
std::uint64_t parse_entries(const Header& header, Lines& lines, std::uint64_t most, Entries& into);

// Refuses what is not text that this reader could take, and drops a byte order mark.
std::string_view open_text(std::string_view path, std::string_view head);

}  // namespace headrace::formats::matrix_market
