#include "options.hpp"

#include <charconv>
#include <stdexcept>

namespace {

constexpr std::array<Version, 3> kVersions{
    {{"staged", make_staged_solver}, {"overlapped", make_overlapped_solver}, {"shmem", make_shmem_solver}}};

// These keep a face's size within MPI's int, and a grid's bytes within 64 bits.
constexpr int kLargestNumber = 1 << 24;
constexpr std::int64_t kLargestLayer = 1 << 30;

[[noreturn]] void refuse(std::string_view name, std::string_view text, const std::string& reason) {
  throw std::invalid_argument(std::string(name) + " is \"" + std::string(text) + "\", " + reason);
}

int parse_number(std::string_view name, std::string_view text) {
  int number = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 1 || number > kLargestNumber) {
    refuse(name, text, "which is not a whole number from 1 to " + std::to_string(kLargestNumber));
  }
  return number;
}

Version parse_version(std::string_view name) {
  for (const Version& version : kVersions) {
    if (name == version.name) return version;
  }
  refuse("--exchange", name, "which is none of staged, overlapped and shmem");
}

Shape parse_shape(const Problem& problem, const std::vector<std::string_view>& sizes, int ranks) {
  if (sizes.size() != problem.axes.size()) {
    throw std::invalid_argument("the grid takes " + std::to_string(problem.axes.size()) + " sizes, not " +
                                std::to_string(sizes.size()));
  }
  Shape shape{.values = problem.values};
  for (std::size_t n = 0; n < sizes.size(); ++n) {
    shape.*problem.axes[n].size = parse_number(problem.axes[n].name, sizes[n]);
  }
  if (shape.layers < ranks) {
    refuse(problem.axes[0].name, sizes[0], "but each of the " + std::to_string(ranks) + " ranks needs one");
  }
  if (std::int64_t{shape.rows} * shape.columns * shape.values > kLargestLayer) {
    throw std::invalid_argument("a plane may hold at most " + std::to_string(kLargestLayer / shape.values) + " cells");
  }
  return shape;
}

}  // namespace

Options Options::parse(const Problem& problem, const std::vector<std::string_view>& words, int ranks) {
  Options options;
  std::vector<std::string_view> sizes;
  for (std::size_t n = 0; n < words.size(); ++n) {
    const std::string_view word = words[n];
    const auto value = [&] {
      if (++n == words.size()) throw std::invalid_argument(std::string(word) + " needs a value");
      return words[n];
    };
    if (word == "--steps") {
      options.steps = parse_number(word, value());
    } else if (word == "--repeats") {
      options.repeats = parse_number(word, value());
    } else if (word == "--exchange") {
      options.versions.push_back(parse_version(value()));
    } else if (word == "--physics") {
      options.physics = true;
    } else if (word.starts_with("--")) {
      throw std::invalid_argument("there is no option " + std::string(word));
    } else {
      sizes.push_back(word);
    }
  }
  options.shape = parse_shape(problem, sizes, ranks);
  if (options.versions.empty()) options.versions.assign(kVersions.begin(), kVersions.end());
  return options;
}

std::string Options::usage(const Problem& problem) {
  std::string text = std::string("usage: ") + problem.name;
  for (const Problem::Axis& axis : problem.axes) text.append(" ").append(axis.name);
  return text + R"( [OPTIONS]
  --steps N        in each run (100)
  --repeats N      timed runs of each version, after one to warm up (7)
  --exchange NAME  staged, overlapped or shmem; may be given again (all three)
  --physics        also report the mass, and the wave's decay beside theory
)";
}
