#include "base/cache.hpp"

#include <filesystem>
#include <fstream>

#include "base/draft.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"

namespace headrace {
namespace {

// Empty where nothing is to be remembered. A folder, a pipe or /dev/null is not ours to replace, nor to write beside.
std::filesystem::path cache_path(std::string_view suffix) {
  std::string path;
  if (const auto home = environment("HOME")) path = *home + "/.cache/headrace/tuning";
  if (const auto cache = environment("XDG_CACHE_HOME")) path = *cache + "/headrace/tuning";
  if (const auto named = environment("HEADRACE_TUNING")) path = *named == "off" ? "" : *named;
  const auto is_foreign = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return exists(file, ignored) && !is_regular_file(file, ignored);
  };
  const std::string whole = path + std::string(suffix);
  return path.empty() || is_foreign(path) || is_foreign(whole) ? "" : whole;
}

}  // namespace

std::vector<std::string> read_cache(std::string_view suffix) {
  std::vector<std::string> lines;
  std::ifstream file(cache_path(suffix));
  for (std::string line; std::getline(file, line);) lines.push_back(line.substr(0, line.find('\r')));
  return lines;
}

void write_cache(std::string_view suffix, const std::vector<std::string>& lines) {
  const std::filesystem::path path = cache_path(suffix);
  if (path.empty()) fail(Errc::io, "there is nowhere to keep measurements; let HEADRACE_TUNING name a file");
  const std::filesystem::path parent = absolute(path).parent_path();
  std::error_code shows_on_opening;
  create_directories(parent, shows_on_opening);
  const PosixFile folder = PosixFile::open(parent, O_RDONLY | O_DIRECTORY);
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  Draft draft(folder);
  folder.open_child(draft.name(), O_WRONLY | O_CREAT | O_EXCL).write_at(0, bytes_of(text));
  draft.commit(path.filename(), true);
}

}  // namespace headrace
