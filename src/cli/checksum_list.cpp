#include "cli/checksum_list.hpp"

#include <algorithm>
#include <cstdio>
#include <optional>

#include <fmt/core.h>

#include "cli/stdio.hpp"
#include "cli/values.hpp"

namespace headrace::cli {
namespace {

constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::optional<std::string> unescape(std::string_view text) {
  std::string name;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\') {
      name += text[i];
      continue;
    }
    const char next = ++i < text.size() ? text[i] : '\0';
    if (next != '\\' && next != 'n' && next != 'r') return std::nullopt;
    name += next == 'n' ? '\n' : next == 'r' ? '\r' : next;
  }
  return name;
}

struct Fields {
  std::string_view digest;
  std::string_view name;
  const NamedAlgorithm* tagged = nullptr;
};

// "DIGEST  NAME", "DIGEST *NAME" for a file that was read as binary, or BSD's "DIGEST NAME".
std::optional<Fields> split_plain(std::string_view line) {
  const std::size_t digits = line.find_first_not_of(kHexDigits);
  if (digits == line.npos || kBlanks.find(line[digits]) == kBlanks.npos) return std::nullopt;
  std::string_view name = line.substr(digits + 1);
  if (name.starts_with(' ') || name.starts_with('*')) name.remove_prefix(1);
  return Fields{line.substr(0, digits), name};
}

// "SHA256 (NAME) = DIGEST", or OpenSSL's "SHA2-256(NAME)= DIGEST".
std::optional<Fields> split_tagged(std::string_view line) {
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (close == line.npos || open > close) return std::nullopt;
  const std::string tag = lower_case(trim(line.substr(0, open)));
  const NamedAlgorithm* algorithm = find_algorithm(tag == "sha2-256" ? "sha256" : tag);
  const std::string_view rest = trim(line.substr(close + 1));
  if (algorithm == nullptr || !rest.starts_with('=')) return std::nullopt;
  return Fields{trim(rest.substr(1)), line.substr(open + 1, close - open - 1), algorithm};
}

std::optional<Checksum> parse(std::string_view line, std::size_t number) {
  line.remove_prefix(line.find_first_not_of(kBlanks));
  const bool escaped = line.starts_with('\\');
  if (escaped) line.remove_prefix(1);
  std::optional<Fields> fields = split_plain(line);
  if (!fields) fields = split_tagged(line);
  if (!fields || fields->digest.empty() || fields->digest.find_first_not_of(kHexDigits) != line.npos)
    return std::nullopt;
  const std::optional<std::string> name = escaped ? unescape(fields->name) : std::string(fields->name);
  if (!name || name->empty() || name->find('\0') != line.npos) return std::nullopt;
  return Checksum{number, *name, lower_case(fields->digest), fields->tagged};
}

// Stops early at what is plainly no list, such as the very file that was to be checked.
std::string read_text(const std::filesystem::path& path) {
  const OpenFile opened(path == "-" ? nullptr : std::fopen(path.c_str(), "r"), std::fclose);
  FILE* file = path == "-" ? stdin : opened.get();
  if (file == nullptr) fail_system("open", path.native());
  std::string text;
  std::array<char, 1 << 16> piece{};
  while (const std::size_t size = std::fread(piece.data(), 1, piece.size(), file)) {
    text.append(piece.data(), size);
    if (text.find('\0', text.size() - size) == text.npos) continue;
    throw Error(Errc::unsupported,
                fmt::format("{} holds zero bytes, so it is binary or UTF-16; --check takes a list of digests in UTF-8",
                            path.native()));
  }
  if (std::ferror(file) != 0) fail_system("read", path.native());
  return text;
}

}  // namespace

std::string line_naming(std::string_view before, const std::string& name, std::string_view after) {
  std::string escaped;
  for (const char c : name) escaped += c == '\\' ? "\\\\" : c == '\n' ? "\\n" : c == '\r' ? "\\r" : std::string(1, c);
  return fmt::format("{}{}{}{}", escaped == name ? "" : "\\", before, escaped, after);
}

ChecksumList read_checksum_list(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  const char line_end = text.find('\n') == text.npos ? '\r' : '\n';
  ChecksumList list;
  for (std::size_t start = 0, number = 1; start < text.size(); ++number) {
    std::string_view line = std::string_view(text).substr(start, text.find(line_end, start) - start);
    start += line.size() + 1;
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    while (line.ends_with('\r')) line.remove_suffix(1);
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    if (std::optional<Checksum> checksum = parse(line, number)) {
      list.checksums.push_back(std::move(*checksum));
    } else {
      list.bad_lines.push_back(number);
    }
  }
  return list;
}

}  // namespace headrace::cli
