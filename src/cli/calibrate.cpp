#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include <headrace/text.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace headrace::cli {
namespace {

using model::Work;
using Words = std::vector<std::string>;

Words command_for(Work work) {
  const std::string name(to_string(work));
  if (!name.ends_with("-window")) return {"hash", "--algo", work == Work::gear ? "xet" : name};
  return {"chunks", "--chunker", "window", "--window-hash", name.substr(0, name.find('-'))};
}

// Runs this very command and drops its output. What it says of a failure is thrown.
void run_again(Words words) {
  words.insert(words.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  std::array<int, 2> complaints{};
  if (::pipe2(complaints.data(), O_CLOEXEC) != 0) throw Error(Errc::io, "cannot make a pipe");

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, complaints[1], STDERR_FILENO);
  pid_t child = 0;
  const bool started = ::posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ) == 0;
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(complaints[1]);
  std::string said;
  for (char c = 0; ::read(complaints[0], &c, 1) == 1;) said += c == '\n' ? ' ' : c;
  ::close(complaints[0]);
  int status = -1;
  if (started) ::waitpid(child, &status, 0);
  if (status != 0) throw Error(Errc::io, fmt::format("'{}' failed: {}", fmt::join(words, " "), said));
}

std::vector<model::Trial> calibrate_on(const std::string& device, const Arguments& arguments) {
  model::Calibration asked = arguments.calibration;
  asked.device = device;
  asked.threads = arguments.threads;
  if (asked.sizes.empty()) asked.sizes = {384 << 20};
  std::sort(asked.sizes.begin(), asked.sizes.end());
  asked.run = [&](Work work, const std::filesystem::path& path) {
    Words words = command_for(work);
    words.insert(words.end(), {"--device", device, path});
    if (arguments.threads != 0) words.insert(words.end(), {"--threads", std::to_string(arguments.threads)});
    run_again(words);
  };
  return model::calibrate(asked);
}

void show(const model::Trial& trial, const std::string& device, Console& console) {
  const auto& [work, bytes, forecast, measured] = trial;
  const std::array stages = {forecast.start_up, forecast.preprocessing,  forecast.copy_in, forecast.kernel,
                             forecast.copy_out, forecast.postprocessing, forecast.total};
  constexpr std::array kKeys = {"start_up", "preprocessing",  "copy_in", "kernel",
                                "copy_out", "postprocessing", "forecast"};
  std::string line = fmt::format("{:<12}{:>10}  {:<6}", model::to_string(work), format_size(bytes), device);
  Json json = {{"work", to_string(work)}, {"bytes", bytes}, {"device", device}};
  for (std::size_t i = 0; i < stages.size(); ++i) {
    line += fmt::format("{:>10.1f}", 1e3 * stages[i]);
    json[kKeys[i]] = stages[i];
  }
  if (measured) {
    line += fmt::format("{:>10.1f}{:>+7.0f}%", 1e3 * *measured, 100 * (forecast.total / *measured - 1));
    json["measured"] = *measured;
  }
  console.line(line);
  console.item(json);
}

}  // namespace

Exit calibrate(const Arguments& arguments, const Execution& /*execution*/, Console& console) {
  const bool automatic = arguments.device == "auto";
  const std::string first = automatic ? "cpu" : arguments.device;
  const std::vector<model::Trial> trials = calibrate_on(first, arguments);
  std::vector<model::Trial> on_gpu;
  // Asking whether there is a GPU would start CUDA here, so it is simply tried.
  try {
    if (automatic) on_gpu = calibrate_on("cuda", arguments);
  } catch (const Error&) {
    const std::string reason = list_devices().why_no_gpu;
    if (reason.empty()) throw;
    console.summary("no GPU: " + reason);
  }

  console.summary(fmt::format("{:<12}{:>10}  {:<6}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>8}", "WORK, IN MS",
                              "SIZE", "DEVICE", "START-UP", "PRE", "COPY IN", "KERNEL", "COPY OUT", "POST", "FORECAST",
                              "MEASURED", "ERROR"));
  console.begin_list("trials");
  for (std::size_t i = 0; i < trials.size(); ++i) {
    show(trials[i], first, console);
    if (i < on_gpu.size()) show(on_gpu[i], "cuda", console);
  }
  console.finish();
  return Exit::done;
}

}  // namespace headrace::cli
