// headrace_fuzz                                             lists the targets
// headrace_fuzz --target=NAME [--seeds=FOLDER] ARGUMENT...  writes the seeds there, and goes on as libFuzzer does
//
// libFuzzer passes over arguments that begin with two dashes.

#include <cstdlib>
#include <optional>

#include "base/error.hpp"
#include "fuzz/harness.hpp"

namespace headrace::fuzz {
namespace {

Target chosen;

Targets all_targets() {
  Targets all;
  for (const auto some : {store_file_targets, tree_targets, protection_targets, codec_targets, array_targets,
                          text_targets, request_targets}) {
    for (Target& target : some()) all.push_back(std::move(target));
  }
  return all;
}

std::optional<std::string_view> option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return std::nullopt;
}

[[noreturn]] void list_targets(int status) {
  for (const Target& target : all_targets()) fmt::print("{}\n", target.name);
  std::fflush(stdout);
  std::_Exit(status);
}

void write_seeds(std::string_view folder) {
  std::size_t number = 0;
  for (const Bytes& seed : chosen.seeds()) {
    const std::string path = fmt::format("{}/seed-{}", folder, number++);
    PosixFile::open(path, O_WRONLY | O_CREAT | O_TRUNC).write_at(0, seed);
    check(chosen.parse(seed), fmt::format("the parser takes {}", path));
  }
}

void start(std::span<char*> arguments) {
  const std::optional<std::string_view> name = option(arguments, "--target=");
  if (!name) list_targets(0);
  for (Target& target : all_targets()) {
    if (target.name == *name) chosen = std::move(target);
  }
  if (chosen.parse == nullptr) {
    fmt::print(stderr, "There is no target '{}'. These there are:\n", *name);
    list_targets(2);
  }
  if (const std::optional<std::string_view> folder = option(arguments, "--seeds=")) write_seeds(*folder);
}

void try_input(ByteView input) {
  try {
    chosen.parse(input);
  } catch (const Error& error) {
    if (std::find(chosen.refusals.begin(), chosen.refusals.end(), error.code()) == chosen.refusals.end()) throw;
  }
}

}  // namespace
}  // namespace headrace::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  headrace::fuzz::start({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  headrace::fuzz::try_input(std::as_bytes(std::span(data, size)));
  return 0;
}
