#include "cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include <headrace/text.hpp>

#include "cli/stdio.hpp"

namespace headrace::cli {
namespace {

void write_error_stream(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::string format_duration(double seconds) {
  const auto whole = static_cast<std::uint64_t>(std::clamp(seconds, 0.0, 1e9)) + 1;
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

[[noreturn]] void fail_output() { fail_system("write", "standard output"); }

}  // namespace

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Console::Console(bool json, bool quiet)
    : json_(json),
      quiet_(quiet),
      shows_progress_(!quiet && ::isatty(STDERR_FILENO) == 1),
      output_is_terminal_(::isatty(STDOUT_FILENO) == 1) {}

void Console::write(std::string_view text) {
  if (output_is_terminal_) erase_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) fail_output();
}

void Console::line(std::string_view text) {
  if (!json_) write((output_is_terminal_ ? printable(text) : std::string(text)) + '\n');
}

void Console::summary(std::string_view text) {
  if (!quiet_) line(printable(text));
}

void Console::warn(std::string_view text) {
  erase_progress();
  write_error_stream(fmt::format("headrace: {}\n", printable(text)));
}

void Console::item(const Json& json) {
  if (!json_) return;
  write(std::exchange(list_open_, true) ? ",\n" : fmt::format("{{\"{}\":[\n", list_key_));
  write(dump(json));
}

void Console::finish(const Json& members) {
  erase_progress();
  if (json_ && !std::exchange(finished_, true)) {
    Json rest = Json::object();
    if (!list_open_ && !list_key_.empty()) rest[list_key_] = Json::array();
    rest.update(members);
    const std::string text = dump(rest) + '\n';
    write(!list_open_ ? text : (rest.empty() ? "\n]" : "\n],") + text.substr(1));
  }
  if (std::fflush(stdout) != 0) fail_output();
}

void Console::fail(const Error& error) {
  warn(error.what());
  list_key_.clear();
  try {
    finish({{"error", to_json(error)}});
  } catch (const Error&) {
    // Standard output is what failed.
  }
}

double Console::seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

void Console::show(const Progress& progress) {
  if (!shows_progress_) return;
  const Clock::time_point now = Clock::now();
  if (progress.stage != stage_ || progress.done_bytes < stage_start_bytes_) {
    stage_ = progress.stage;
    stage_start_ = now;
    stage_start_bytes_ = progress.done_bytes;
  }
  if (seconds() < 0.3) return;

  std::string text = stage_;
  const auto done = static_cast<double>(progress.done_bytes);
  const auto total = static_cast<double>(progress.total_bytes);
  if (total > 0) {
    text += fmt::format("  {:.0f}%  {} of {}", std::min(100 * done / total, 100.0), format_size(progress.done_bytes),
                        format_size(progress.total_bytes));
  } else if (done > 0) {
    text += "  " + format_size(progress.done_bytes);
  }
  if (progress.done_bytes > stage_start_bytes_) {
    const double rate = static_cast<double>(progress.done_bytes - stage_start_bytes_) /
                        std::chrono::duration<double>(now - stage_start_).count();
    text += fmt::format("  {}/s", format_size(static_cast<std::uint64_t>(rate)));
    if (total > done) text += fmt::format("  {} left", format_duration((total - done) / rate));
  }
  // A line that wraps could not be drawn over.
  if (winsize size{}; ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    text = text.substr(0, size.ws_col - 1);
  }
  write_error_stream(fmt::format("\r{}\x1b[K", text));
  progress_visible_ = true;
}

void Console::erase_progress() {
  if (std::exchange(progress_visible_, false)) write_error_stream("\r\x1b[K");
}

}  // namespace headrace::cli
