#include "formats/literal.hpp"

#include <algorithm>
#include <charconv>

#include "formats/dtype.hpp"
#include "formats/reader.hpp"

namespace headrace::formats {

void Literals::skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

bool Literals::next_is(std::string_view token) {
  skip_space();
  return rest_.starts_with(token);
}

bool Literals::accept(std::string_view token) {
  if (!next_is(token)) return false;
  rest_.remove_prefix(token.size());
  return true;
}

void Literals::expect(std::string_view token) { require(accept(token)); }

bool Literals::at_end() {
  skip_space();
  return rest_.empty();
}

std::string_view Literals::string() {
  accept("u");  // Python 2's unicode.
  require(next_is("'") || next_is("\""));
  std::size_t end = 1;
  while (end < rest_.size() && rest_[end] != rest_.front()) end += rest_[end] == '\\' ? 2 : 1;
  require(end < rest_.size());
  const std::string_view text = rest_.substr(1, end - 1);
  rest_.remove_prefix(end + 1);
  return text;
}

bool Literals::boolean() {
  if (accept("True")) return true;
  expect("False");
  return false;
}

Shape Literals::shape() {
  Shape shape;
  expect("(");
  while (!accept(")")) {
    require(shape.size() < kMostDimensions);
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
    require(error == std::errc());
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2's long.
    require(accept(",") || next_is(")"));
  }
  return shape;
}

std::string_view Literals::list() {
  expect("[");
  const char* begin = rest_.data() - 1;
  for (std::size_t depth = 1; depth > 0;) {
    require(!at_end());
    if (next_is("'") || next_is("\"")) {
      string();
      continue;
    }
    if (rest_.front() == '[') ++depth;
    if (rest_.front() == ']') --depth;
    rest_.remove_prefix(1);
  }
  return {begin, rest_.data()};
}

}  // namespace headrace::formats
