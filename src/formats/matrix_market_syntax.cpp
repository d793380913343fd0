#include "formats/matrix_market_syntax.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <limits>

namespace headrace::formats::matrix_market {
namespace {

constexpr Errc kInvalid = Errc::invalid_argument;
constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word(text.begin(), std::find_if(text.begin(), text.end(), is_blank));
  text.remove_prefix(word.size());
  skip_blanks(text);
  return word;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("\"{}{}\"", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

// Not std::tolower, which goes by the locale.
bool spells(std::string_view word, std::string_view lower) {
  return std::ranges::equal(word, lower, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

// Takes the first word only if all of it is a T.
template <class T>
bool take_number(std::string_view& text, T& value) {
  const char* begin = text.data();
  const char* end = begin + text.size();
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') ++begin;
  const auto [stop, error] = std::from_chars(begin, end, value);
  if (error != std::errc() || (stop != end && !is_blank(*stop))) return false;
  text = {stop, end};
  skip_blanks(text);
  return true;
}

// `digits` times ten to the `exponent`, exactly: the slow way for spellings and sizes that from_chars does not take.
struct Decimal {
  bool negative = false;
  std::string digits;  // No zero at either end, unless that is all.
  std::int64_t exponent = 0;

  [[nodiscard]] std::int64_t whole_digits() const { return std::ssize(digits) + exponent; }
};

std::optional<Decimal> parse_decimal(std::string_view word) {
  const auto take = [&](std::string_view any) {
    const char first = word.find_first_of(any) == 0 ? word.front() : '\0';
    if (first != '\0') word.remove_prefix(1);
    return first;
  };
  const auto take_digits = [&] {
    const std::string_view digits(word.begin(), std::find_if_not(word.begin(), word.end(), is_digit));
    word.remove_prefix(digits.size());
    return digits;
  };

  Decimal number{take("+-") == '-', std::string(take_digits())};
  const bool point = take(".") != '\0';
  const std::string_view fraction = take_digits();
  number.digits += fraction;
  if (number.digits.empty()) return std::nullopt;
  if (!word.empty()) {
    const bool letter = take("eEdD") != '\0';
    const char sign = take("+-");
    const std::string_view digits = take_digits();
    // Fortran drops the letter to make room for a third digit: 0.1-100.
    if (!word.empty() || (letter ? digits.empty() : !point || digits.size() != 3)) return std::nullopt;
    // Farther than the digits of any line can bring back into range.
    constexpr std::int64_t kFar = 2 * kLongestLine;
    for (const char digit : digits) number.exponent = std::min(kFar, 10 * number.exponent + (digit - '0'));
    if (sign == '-') number.exponent = -number.exponent;
  }
  const std::size_t significant = number.digits.find_last_not_of('0') + 1;
  if (significant == 0) return Decimal{number.negative, "0"};
  number.exponent += std::ssize(number.digits) - static_cast<std::int64_t>(significant) - std::ssize(fraction);
  number.digits.resize(significant);
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  return number;
}

double take_unusual_real(const Lines& lines, std::string_view& text) {
  const std::string_view word = take_word(text);
  const std::optional<Decimal> number = parse_decimal(word);
  if (!number) lines.refuse(kInvalid, "the value {} is not a number", quote(word));
  const std::string plain = fmt::format("{}e{}", number->digits, number->exponent);
  // What is out of range leaves this as it is.
  double size = number->whole_digits() > 0 ? std::numeric_limits<double>::infinity() : 0.0;
  std::from_chars(plain.data(), plain.data() + plain.size(), size);
  return number->negative ? -size : size;
}

std::int64_t take_unusual_integer(const Lines& lines, std::string_view& text) {
  const std::string_view word = take_word(text);
  const std::optional<Decimal> number = parse_decimal(word);
  if (!number || number->exponent < 0) {
    lines.refuse(kInvalid, "the value {} is not an integer, which the banner says it is", quote(word));
  }
  const std::string plain =
      (number->negative ? "-" : "") + number->digits + std::string(std::min<std::size_t>(number->exponent, 20), '0');
  std::int64_t value = 0;
  if (std::from_chars(plain.data(), plain.data() + plain.size(), value).ec != std::errc()) {
    lines.refuse(kInvalid, "the value {} does not fit in int64", quote(word));
  }
  return value;
}

std::uint64_t take_value(const Header& header, const Lines& lines, std::string_view& text) {
  if (text.empty()) lines.refuse(kInvalid, "no value in {}", quote(lines.content()));
  if (!header.integers()) {
    double value = 0;
    if (!take_number(text, value)) value = take_unusual_real(lines, text);
    return std::bit_cast<std::uint64_t>(value);
  }
  std::int64_t value = 0;
  if (!take_number(text, value)) value = take_unusual_integer(lines, text);
  if (value < 0 && header.field == Field::unsigned_integer) {
    lines.refuse(kInvalid, "the value in {} is negative, and the banner says unsigned", quote(lines.content()));
  }
  if (value == INT64_MIN && header.symmetry == Symmetry::skew) {
    lines.refuse(kInvalid, "the opposite of the value in {} does not fit in int64", quote(lines.content()));
  }
  return value;
}

std::uint32_t take_index(const Lines& lines, std::string_view& text, std::string_view name, std::uint64_t size) {
  std::string_view before = text;
  std::uint64_t index = 0;
  if (take_number(text, index) && index >= 1 && index <= size) return index - 1;
  if (before.empty()) lines.refuse(kInvalid, "no {} in {}", name, quote(lines.content()));
  lines.refuse(kInvalid, "the {} {} is not an integer from 1 to {}", name, quote(take_word(before)), size);
}

// Published graphs keep weights or times after the indices of a pattern.
void skip_numbers(std::string_view& text) {
  for (std::string_view rest = text; !rest.empty(); text = rest) {
    double ignored = 0;
    if (!take_number(rest, ignored) && !parse_decimal(take_word(rest))) return;
  }
}

template <class T>
T take_choice(const Lines& lines, std::string_view& text, std::string_view name,
              std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::string_view word = take_word(text);
  std::string known;
  for (const auto& [spelling, choice] : choices) {
    if (spells(word, spelling)) return choice;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", spelling);
  }
  lines.refuse(kInvalid, "the banner has {} for its {}; expected {}", word.empty() ? "nothing" : quote(word), name,
               known);
}

// Nothing if the line is not meant as one.
std::optional<Header> parse_banner(const Lines& lines) {
  std::string_view text = lines.whole().substr(0, kLongestLine);
  skip_blanks(text);
  const std::string_view mark = take_word(text);
  if (!spells(mark, "%%matrixmarket") && !spells(mark, "%matrixmarket")) return std::nullopt;
  text = text.substr(0, text.find('%'));

  Header header;
  take_choice<bool>(lines, text, "object", {{"matrix", true}});
  header.array = take_choice<bool>(lines, text, "format", {{"coordinate", false}, {"array", true}});
  if (std::string_view ahead = text; spells(take_word(ahead), "complex")) {
    lines.refuse(Errc::unsupported, "complex values are not supported: {}", quote(lines.whole()));
  }
  header.field = take_choice<Field>(lines, text, "field",
                                    {{"real", Field::real},
                                     {"double", Field::real},
                                     {"integer", Field::integer},
                                     {"unsigned-integer", Field::unsigned_integer},
                                     {"pattern", Field::pattern}});
  header.symmetry = take_choice<Symmetry>(lines, text, "symmetry",
                                          {{"general", Symmetry::general},
                                           {"symmetric", Symmetry::symmetric},
                                           {"skew-symmetric", Symmetry::skew},
                                           {"hermitian", Symmetry::symmetric}});
  if (!text.empty()) lines.refuse(kInvalid, "unexpected {} after the banner", quote(text));
  if (header.array && header.field == Field::pattern) {
    lines.refuse(kInvalid, "an array cannot be a pattern: {}", quote(lines.whole()));
  }
  return header;
}

Header parse_size(const Lines& lines, Header header) {
  std::string_view text = lines.content();
  const std::string quoted = quote(text);
  const auto take_dimension = [&](std::uint64_t& size) {
    if (take_number(text, size)) return true;
    const std::string_view word = take_word(text);
    size = UINT64_MAX;
    return !word.empty() && std::ranges::all_of(word, is_digit);
  };
  if (!take_dimension(header.height) || !take_dimension(header.width) ||
      !(header.array || take_number(text, header.count)) || !text.empty()) {
    lines.refuse(kInvalid, "expected the numbers of {}, not {}",
                 header.array ? "rows and columns" : "rows, columns and entries", quoted);
  }
  if (std::max(header.height, header.width) > UINT32_MAX) {
    lines.refuse(Errc::unsupported, "a matrix can have up to {} rows and columns, not {}", UINT32_MAX, quoted);
  }
  if (header.symmetry != Symmetry::general && header.height != header.width) {
    lines.refuse(kInvalid, "a matrix with symmetry must be square, not {}", quoted);
  }
  if (header.array) {
    header.count = header.height * header.width;
    if (header.symmetry == Symmetry::symmetric) header.count = (header.count + header.height) / 2;
    if (header.symmetry == Symmetry::skew) header.count = (header.count - header.height) / 2;
  }
  return header;
}

[[noreturn]] void refuse_start(std::string_view path, std::uint64_t line, std::string_view found) {
  fail(kInvalid,
       "read {}: line {}: expected a banner such as \"%%MatrixMarket matrix coordinate real general\", not {}", path,
       line, found);
}

}  // namespace

Lines::Lines(std::string_view path, std::string_view text, std::uint64_t lines_before)
    : path_(path),
      text_(text),
      number_(lines_before),
      line_feed_(find('\n')),
      return_(find('\r')),
      percent_(find('%')),
      nul_(find('\0')) {}

std::size_t Lines::find(char wanted) const { return std::min(text_.find(wanted, next_), text_.size()); }

bool Lines::advance() {
  if (next_ == text_.size()) return false;
  if (line_feed_ < next_) line_feed_ = find('\n');
  if (return_ < next_) return_ = find('\r');
  if (percent_ < next_) percent_ = find('%');
  const std::size_t end = std::min(line_feed_, return_);
  whole_ = {text_.data() + next_, end - next_};
  content_ = {text_.data() + next_, std::min(end, percent_) - next_};
  next_ = std::min(text_.size(), end + (line_feed_ == end + 1 ? 2 : 1));
  ++number_;
  if (nul_ < end) refuse(kInvalid, "a NUL byte in {}", quote(whole_));
  if (content_.size() > kLongestLine) refuse(kInvalid, "more than {} bytes in {}", kLongestLine, quote(whole_));
  skip_blanks(content_);
  return true;
}

std::optional<Header> HeaderParser::parse(Lines& lines) {
  while (lines.advance()) {
    if (banner_) {
      if (!lines.content().empty()) return parse_size(lines, *banner_);
      continue;
    }
    banner_ = parse_banner(lines);
    if (first_number_ == 0 && !std::ranges::all_of(lines.whole(), is_blank)) {
      first_number_ = lines.number();
      first_quoted_ = quote(lines.whole());
    }
    if (!lines.content().empty()) refuse_start(lines.path(), first_number_, first_quoted_);
  }
  return std::nullopt;
}

void HeaderParser::refuse_end(const Lines& lines) const {
  if (banner_) lines.refuse(Errc::truncated, "the file ends before its size line");
  if (first_number_ == 0) refuse_start(lines.path(), 1, "an empty file");
  refuse_start(lines.path(), first_number_, first_quoted_);
}

void Entries::clear() {
  rows.clear();
  columns.clear();
  values.clear();
}

void Entries::add(const Header& header, std::uint32_t row, std::uint32_t column, std::uint64_t value) {
  rows.push_back(row);
  columns.push_back(column);
  if (header.has_values()) values.push_back(value);
  if (header.symmetry == Symmetry::general || row == column) return;
  if (header.symmetry == Symmetry::skew) value = header.integers() ? -value : value ^ kSignBit;
  rows.push_back(column);
  columns.push_back(row);
  if (header.has_values()) values.push_back(value);
}

std::uint64_t parse_entries(const Header& header, Lines& lines, std::uint64_t most, Entries& into) {
  into.clear();
  std::uint64_t count = 0;
  while (lines.advance()) {
    std::string_view text = lines.content();
    if (text.empty()) continue;
    if (count++ == most) {
      lines.refuse(kInvalid, "more than the {} entries that the size line calls for: {}", header.count, quote(text));
    }
    if (header.array) {
      into.values.push_back(take_value(header, lines, text));
    } else {
      const std::uint32_t row = take_index(lines, text, "row", header.height);
      const std::uint32_t column = take_index(lines, text, "column", header.width);
      auto value = std::bit_cast<std::uint64_t>(1.0);
      if (header.field == Field::pattern) {
        skip_numbers(text);
      } else {
        value = take_value(header, lines, text);
      }
      if (header.symmetry == Symmetry::skew && row == column && !header.is_zero(value)) {
        lines.refuse(kInvalid, "a skew-symmetric matrix has zeros on its diagonal, not {}", quote(lines.content()));
      }
      into.add(header, row, column, value);
    }
    if (!text.empty()) lines.refuse(kInvalid, "unexpected {} after the entry", quote(text));
  }
  return count;
}

std::string_view open_text(std::string_view path, std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kCompressors = {
      {{"\x1f\x8b", "gzip"}, {"BZh", "bzip2"}, {"PK\3\4", "zip"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"\3757zXZ", "xz"}}};
  for (const auto& [magic, name] : kCompressors) {
    if (head.starts_with(magic)) {
      fail(kInvalid, "read {}: line 1: {} marks {} data; decompress it first", path, quote(magic), name);
    }
  }
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    fail(kInvalid, "read {}: line 1: {} starts a UTF-16 file; save it as UTF-8", path, quote(head.substr(0, 2)));
  }
  return head.starts_with("\xef\xbb\xbf") ? head.substr(3) : head;
}

}  // namespace headrace::formats::matrix_market
