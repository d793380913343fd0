#include "store/save/counterparts.hpp"

#include <algorithm>
#include <filesystem>

#include "store/tree/browse.hpp"

namespace headrace::store {
namespace {

// Of the files with one pattern, this many on each side are compared.
constexpr int kMostNeighbours = 1024;

std::string extension_of(const std::string& path) { return std::filesystem::path(path).extension(); }

}  // namespace

Counterparts::Pattern Counterparts::pattern_of(const std::string& path) {
  constexpr const char* kDigits = "0123456789";
  Pattern pattern;
  for (std::size_t at = 0; at < path.size();) {
    const std::size_t start = std::min(path.find_first_of(kDigits, at), path.size());
    const std::size_t end = std::min(path.find_first_not_of(kDigits, start), path.size());
    pattern.first += path.substr(at, start - at) + '\0';
    // The length goes first, so that they sort as numbers.
    if (end > start) pattern.second.push_back(static_cast<char>(end - start) + path.substr(start, end - start));
    at = end;
  }
  std::reverse(pattern.second.begin(), pattern.second.end());
  return pattern;
}

Counterparts::Counterparts(const GetChunk& get, const Ref& parent) {
  damage_in([&] {
    walk_tree(get, parent, [&](const std::string& path, const Entry& entry) {
      if (entry.kind != EntryKind::file || entry.content.size < kSmallestTypedFile) return;
      const File file{entry.content, entry.metadata.modified};
      by_pattern_[pattern_of(path)] = file;
      for (const std::string& extension : {extension_of(path), std::string()}) {
        File& known = by_extension_[extension].try_emplace(entry.content.size, file).first->second;
        if (known.modified < file.modified) known = file;
      }
    });
  });
}

Ref Counterparts::find(const std::string& path, std::uint64_t size) const {
  const Pattern pattern = pattern_of(path);
  auto next = by_pattern_.lower_bound(pattern);
  if (next != by_pattern_.end() && next->first == pattern) return next->second.content;
  for (int i = 0; i < kMostNeighbours && next != by_pattern_.begin() && std::prev(next)->first.first == pattern.first;
       ++i)
    --next;
  std::optional<std::pair<std::size_t, Timestamp>> best;
  Ref chosen;
  for (int i = 0; i < 2 * kMostNeighbours && next != by_pattern_.end() && next->first.first == pattern.first;
       ++i, ++next) {
    const std::vector<std::string>& numbers = next->first.second;
    std::pair<std::size_t, Timestamp> likeness{0, next->second.modified};
    for (std::size_t n = 0; n < std::min(numbers.size(), pattern.second.size()); ++n) {
      likeness.first += numbers[n] == pattern.second[n] ? 1 : 0;
    }
    if (best && likeness < *best) continue;
    best = likeness;
    chosen = next->second.content;
  }
  if (best) return chosen;

  for (const std::string& extension : {extension_of(path), std::string()}) {
    const auto files = by_extension_.find(extension);
    if (files == by_extension_.end()) continue;
    auto nearest = files->second.lower_bound(size);
    if (nearest == files->second.end() ||
        (nearest != files->second.begin() && size - std::prev(nearest)->first < nearest->first - size))
      --nearest;
    if (nearest->first / 4 <= size && size / 4 <= nearest->first) return nearest->second.content;
  }
  return {};
}

}  // namespace headrace::store
