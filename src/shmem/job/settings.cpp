#include "shmem/job/settings.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/sizes.hpp"
#include "headrace/text.hpp"

namespace headrace::shmem {
namespace {

constexpr std::uint64_t kDefaultHeapBytes = 512 * kMiB;
constexpr double kLargestHeapBytes = 0x1p46;

bool is_set(const std::string& suffix) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library sets no variable.
  return std::getenv(("SHMEM_" + suffix).c_str()) != nullptr || std::getenv(("SMA_" + suffix).c_str()) != nullptr;
}

std::optional<std::uint64_t> read_size(const char* name) {
  const auto text = environment(name);
  if (!text) return std::nullopt;
  const auto size = parse_heap_size(*text);
  if (!size)
    fail(Errc::invalid_argument, "{} is \"{}\", which is not a size such as 512M or 1.5G, up to 64T", name, *text);
  return size;
}

}  // namespace

std::optional<std::uint64_t> parse_heap_size(std::string_view text) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  if (rest != text.end()) {
    const auto suffix = static_cast<char>(std::tolower(static_cast<unsigned char>(*rest)));
    const std::size_t power = std::string_view("kmgt").find(suffix);
    if (power == std::string_view::npos) return std::nullopt;
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
  }
  if (!(number >= 0 && number <= kLargestHeapBytes)) return std::nullopt;
  return static_cast<std::uint64_t>(std::ceil(number));
}

Settings Settings::read() {
  Settings settings;
  auto size = read_size("SHMEM_SYMMETRIC_SIZE");
  if (!size) size = read_size("SMA_SYMMETRIC_SIZE");
  settings.host_bytes = size.value_or(kDefaultHeapBytes);
  settings.device_bytes = read_size("HEADRACE_SHMEM_DEVICE_SIZE").value_or(settings.host_bytes);
  settings.share_memory = environment_switch("HEADRACE_SHMEM_LOCAL").value_or(true);
  settings.direct = environment_switch("HEADRACE_SHMEM_DIRECT");
  settings.print_version = is_set("VERSION");
  settings.print_info = is_set("INFO");
  settings.debug = is_set("DEBUG");
  return settings;
}

std::string Settings::describe() const {
  std::string text;
  const auto line = [&](const char* name, const std::string& value, const char* meaning) {
    text += fmt::format("  {:<28}{:<10}{}\n", name, value, meaning);
  };
  const auto presence = [](bool set) { return set ? "set" : "unset"; };
  line("SHMEM_VERSION", presence(print_version), "print the version at start-up");
  line("SHMEM_INFO", presence(print_info), "print this text at start-up");
  line("SHMEM_DEBUG", presence(debug), "each PE says which paths it takes");
  line("SHMEM_SYMMETRIC_SIZE", format_size(host_bytes), "the host heap of each PE, as 512M or 1.5G");
  line("HEADRACE_SHMEM_DEVICE_SIZE", format_size(device_bytes), "its device heap, if that is to differ");
  line("HEADRACE_SHMEM_LOCAL", share_memory ? "1" : "0", "0: use the path between nodes within a node too");
  line("HEADRACE_SHMEM_DIRECT", direct ? std::to_string(int{*direct}) : "unset",
       "1: UCX reaches into the heaps itself, or the job ends; 0: the proxy does");
  return text;
}

}  // namespace headrace::shmem
