#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include <headrace/execution.hpp>

#include "cli/json.hpp"

namespace headrace::cli {

// Results go to standard output, as lines or as one JSON document. Warnings and progress go to standard error.
class Console {
 public:
  Console(bool json, bool quiet);

  [[nodiscard]] bool json() const { return json_; }

  // The first is what was asked for; the second is left out by --quiet. Neither is printed with --json.
  void line(std::string_view text);
  void summary(std::string_view text);
  void warn(std::string_view text);

  // With --json. A list's items are printed as they come, so that it may be of any length.
  void begin_list(std::string key) { list_key_ = std::move(key); }
  void item(const Json& json);
  // Ends the document with these members, if there is to be one, and makes sure that all was written.
  void finish(const Json& members = Json::object());
  void fail(const Error& error);

  // Shows nothing for short work, nor anywhere but on a terminal.
  void show(const Progress& progress);

  [[nodiscard]] double seconds() const;

 private:
  using Clock = std::chrono::steady_clock;

  void write(std::string_view text);
  void erase_progress();

  const bool json_;
  const bool quiet_;
  const bool shows_progress_;
  const bool output_is_terminal_;
  std::string list_key_;
  bool list_open_ = false;
  bool finished_ = false;
  const Clock::time_point start_ = Clock::now();
  std::string stage_;
  Clock::time_point stage_start_;
  std::uint64_t stage_start_bytes_ = 0;
  bool progress_visible_ = false;
};

// Such as "1 file" and "2 files".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace headrace::cli
