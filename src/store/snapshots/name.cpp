#include "store/snapshots/name.hpp"

#include "base/error.hpp"
#include "headrace/text.hpp"
#include "kernels/host/blake3.hpp"
#include "store/disk/wire.hpp"

namespace headrace::store {
namespace {

constexpr std::size_t kLongestName = 1024;
constexpr std::size_t kHashDigits = 32;

std::string short_hash(const Disk& disk, std::string_view text) {
  return to_hex(blake3::hash(bytes_of(text), disk.key_for_names())).substr(0, kHashDigits);
}

}  // namespace

Name Name::parse(std::string_view text) {
  const std::string enclosed = fmt::format("/{}/", text);
  const bool odd_part = enclosed.find("/./") != std::string::npos || enclosed.find("/../") != std::string::npos ||
                        text.starts_with('/') || text.find("//") != std::string_view::npos;
  if (odd_part || text.size() > kLongestName || printable(text) != text) {
    fail(Errc::invalid_argument,
         "'{}' cannot name a snapshot; use [SERIES/]LABEL in printable UTF-8, at most {} bytes, with no empty, '.' or "
         "'..' part",
         text, kLongestName);
  }
  const std::size_t slash = text.rfind('/');
  if (slash == std::string_view::npos) return {{}, std::string(text)};
  return {std::string(text.substr(0, slash)), std::string(text.substr(slash + 1))};
}

std::string Name::series_prefix(const Disk& disk) const { return short_hash(disk, series) + '-'; }

std::string Name::key(const Disk& disk) const { return series_prefix(disk) + short_hash(disk, text()); }

bool is_key(std::string_view text) {
  return text.size() == 2 * kHashDigits + 1 && text[kHashDigits] == '-' && is_hex(text.substr(0, kHashDigits)) &&
         is_hex(text.substr(kHashDigits + 1));
}

}  // namespace headrace::store
