#include <algorithm>

#include <fmt/core.h>

#include <headrace/text.hpp>

#include "cli/checksum_list.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace headrace::cli {
namespace {

using Path = std::filesystem::path;

// Says why the file has no digest, if so.
Json describe(const FileHash& file, const NamedAlgorithm& algorithm, Console& console) {
  Json json;
  if (console.json()) set_bytes(json, "path", file.path);
  if (file.failure) {
    console.warn(file.failure->what());
    json["error"] = to_json(*file.failure);
  } else {
    json["hash"] = algorithm.text_of(file.digest);
  }
  return json;
}

bool matches(const Checksum& checksum, const FileHash& file, const NamedAlgorithm& algorithm) {
  return !file.failure && algorithm.text_of(file.digest) == checksum.digest;
}

class Checker {
 public:
  Checker(const Arguments& arguments, const Execution& execution, Console& console)
      : arguments_(arguments), execution_(execution), console_(console) {}

  void check_list(const Path& path) {
    list_name_ = path == "-" ? "standard input" : path;
    learned_ = nullptr;
    ChecksumList list;
    try {
      list = read_checksum_list(path);
    } catch (const Error& error) {
      return complain(error.what());
    }
    if (list.checksums.empty()) return complain(list_name_ + " holds no line of the form 'DIGEST  FILE'");
    for (const std::size_t line : list.bad_lines) complain(line, "this is not of the form 'DIGEST  FILE'");
    std::erase_if(list.checksums, [&](const Checksum& checksum) { return !usable(checksum, path == "-"); });

    for (std::span<const Checksum> rest = list.checksums; !rest.empty();) {
      const NamedAlgorithm* algorithm = algorithm_of(rest.front());
      const auto differs = [&](const Checksum& each) { return algorithm_of(each) != algorithm; };
      const std::size_t count =
          algorithm == nullptr ? 1 : std::find_if(rest.begin(), rest.end(), differs) - rest.begin();
      algorithm == nullptr ? learn_from(rest.front()) : check(rest.first(count), *algorithm);
      rest = rest.subspan(count);
    }
  }

  Exit finish() {
    if (failed_ > 0) console_.warn(fmt::format("{} of {} failed the check", failed_, counted(checked_, "file")));
    const bool ok = failed_ == 0 && problems_.empty();
    console_.finish({{"ok", ok}, {"problems", problems_}});
    return ok ? Exit::done : Exit::failed;
  }

 private:
  void complain(const std::string& message) {
    console_.warn(message);
    problems_.push_back(printable(message));
  }
  void complain(std::size_t line, std::string_view what) { complain(fmt::format("{}:{}: {}", list_name_, line, what)); }

  // Null while only trying can tell. A tree is never guessed: it equals the standard digest of another file.
  [[nodiscard]] const NamedAlgorithm* algorithm_of(const Checksum& checksum) const {
    if (checksum.tagged != nullptr) return checksum.tagged;
    if (arguments_.algorithm != nullptr) return arguments_.algorithm;
    return checksum.digest.size() == 32   ? find_algorithm("md5")
           : checksum.digest.size() == 40 ? find_algorithm("sha1")
                                          : learned_;
  }

  bool usable(const Checksum& checksum, bool list_is_input) {
    const NamedAlgorithm* algorithm = algorithm_of(checksum);
    const std::size_t digits = checksum.digest.size();
    if (algorithm != nullptr && digits != algorithm->digits) {
      complain(checksum.line, fmt::format("{} has {} digits, not {}", algorithm->name, algorithm->digits, digits));
    } else if (algorithm == nullptr && digits != 64) {
      complain(checksum.line, fmt::format("a digest has 32, 40 or 64 digits, not {}", digits));
    } else if (list_is_input && checksum.path == "-") {
      complain(checksum.line, "standard input cannot be both the list and a file in it");
    } else {
      return true;
    }
    return false;
  }

  // Three algorithms have 64 digits. The first that matches a file holds for the rest of the list.
  void learn_from(const Checksum& checksum) {
    std::error_code absent;
    // What can be read only once gets the likeliest.
    if (checksum.path == "-" || is_other(std::filesystem::status(checksum.path, absent))) {
      return check({&checksum, 1}, *find_algorithm("sha256"));
    }
    const std::array candidates = {find_algorithm("sha256"), find_algorithm("blake3"), find_algorithm("xet")};
    std::optional<FileHash> first;
    for (const NamedAlgorithm* algorithm : candidates) {
      FileHash file;
      hash_files(
          {&checksum.path, 1}, {algorithm->algorithm}, [&](const FileHash& hashed) { file = hashed; }, execution_);
      if (matches(checksum, file, *algorithm)) learned_ = algorithm;
      if (learned_ != nullptr || file.failure) return report(checksum, file, *algorithm);
      if (!first) first = file;
    }
    report(checksum, *first, *candidates[0]);
  }

  void check(std::span<const Checksum> checksums, const NamedAlgorithm& algorithm) {
    std::vector<Path> paths;
    for (const Checksum& checksum : checksums) paths.push_back(checksum.path);
    auto next = checksums.begin();
    hash_files(
        paths, {algorithm.algorithm, arguments_.segment_size},
        [&](const FileHash& file) { report(*next++, file, algorithm); }, execution_);
  }

  void report(const Checksum& checksum, const FileHash& file, const NamedAlgorithm& algorithm) {
    const bool ok = matches(checksum, file, algorithm);
    ++checked_;
    failed_ += ok ? 0 : 1;
    Json json = describe(file, algorithm, console_);
    json.update({{"algo", algorithm.name}, {"expected", checksum.digest}, {"ok", ok}});
    console_.item(json);
    if (ok && arguments_.quiet) return;
    console_.line(line_naming("", file.path, ok ? ": OK" : file.failure ? ": FAILED open or read" : ": FAILED"));
  }

  const Arguments& arguments_;
  const Execution& execution_;
  Console& console_;
  std::string list_name_;
  const NamedAlgorithm* learned_ = nullptr;
  std::uint64_t checked_ = 0;
  std::uint64_t failed_ = 0;
  std::vector<std::string> problems_;
};

}  // namespace

Exit hash(const Arguments& arguments, const Execution& execution, Console& console) {
  console.begin_list("files");
  if (arguments.check) {
    Checker checker(arguments, execution, console);
    for (const Path& list : arguments.paths) checker.check_list(list);
    return checker.finish();
  }
  const NamedAlgorithm& algorithm = arguments.algorithm != nullptr ? *arguments.algorithm : *find_algorithm("xet");
  Exit status = Exit::done;
  const auto print = [&](const FileHash& file) {
    console.item(describe(file, algorithm, console));
    if (file.failure) {
      status = Exit::failed;
    } else {
      console.line(line_naming(algorithm.text_of(file.digest) + "  ", file.path));
    }
  };
  hash_files(arguments.paths, {algorithm.algorithm, arguments.segment_size}, print, execution);
  Json json = {{"algo", algorithm.name}};
  if (algorithm.is_tree()) json["segment"] = arguments.segment_size;
  console.finish(json);
  return status;
}

}  // namespace headrace::cli
