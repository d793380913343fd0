#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include <headrace/text.hpp>

#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace headrace::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::uint64_t kMiB = 1 << 20;

// Random bytes in memory, which child processes inherit.
class Sample {
 public:
  Sample() : fd_(::memfd_create("headrace-sample", 0)) {}
  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;
  ~Sample() { ::close(fd_); }

  [[nodiscard]] std::string path() const { return fmt::format("/proc/self/fd/{}", fd_); }

  void grow_to(std::uint64_t size) {
    std::vector<std::uint64_t> words(4 * kMiB / 8);
    std::generate(words.begin(), words.end(), std::mt19937_64(size));
    while (size_ < size) {
      const ssize_t written = ::write(fd_, words.data(), std::min(4 * kMiB, size - size_));
      if (written <= 0) throw Error(Errc::out_of_memory, fmt::format("no room for a sample of {}", format_size(size)));
      size_ += written;
    }
  }

 private:
  const int fd_;
  std::uint64_t size_ = 0;
};

Words command_for(Work work) {
  const std::string name = to_string(work);
  if (!name.ends_with("-window")) return {"hash", "--algo", work == Work::gear ? "xet" : name};
  return {"chunks", "--chunker", "window", "--window-hash", name.substr(0, name.find('-'))};
}

// This very command, with its output dropped.
void run_process(Work work, const std::string& path, const std::string& device, unsigned threads) {
  Words words = command_for(work);
  words.insert(words.begin(), std::filesystem::read_symlink("/proc/self/exe"));
  words.insert(words.end(), {"--device", device, path});
  if (threads != 0) words.insert(words.end(), {"--threads", std::to_string(threads)});
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  int status = -1;
  if (::posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ) == 0)
    ::waitpid(child, &status, 0);
  ::posix_spawn_file_actions_destroy(&actions);
  if (status != 0) throw Error(Errc::io, fmt::format("'{}' failed", fmt::join(words, " ")));
}

double median_of(std::size_t runs, const std::function<void()>& job, const Console& console) {
  std::vector<double> times(runs);
  for (double& seconds : times) {
    const double start = console.seconds();
    job();
    seconds = console.seconds() - start;
  }
  std::sort(times.begin(), times.end());
  return times[runs / 2];
}

// Gives those that there are. Asking whether there is a GPU would start CUDA here, so it is simply tried.
Words calibrate_devices(const std::vector<Work>& works, const Execution& execution, Console& console) {
  Words devices = {"cpu", "cuda"};
  if (execution.device) devices = {execution.device->name() == "cuda:0" ? "cuda" : execution.device->name()};
  for (const std::string& device : Words(devices)) {
    const auto run = [&](Work work, const std::filesystem::path& path) {
      run_process(work, path, device, execution.threads);
    };
    try {
      headrace::calibrate(works, device, run, execution.threads);
    } catch (const Error&) {
      const std::string reason = device == "cpu" ? "" : list_devices().why_no_gpu;
      if (reason.empty()) throw;
      console.summary("no GPU: " + reason);
      devices.pop_back();
    }
  }
  return devices;
}

void show(Work work, const std::string& device, std::uint64_t bytes, const Forecast& forecast,
          std::optional<double> measured, Console& console) {
  const std::array stages = {forecast.start_up, forecast.preprocessing,  forecast.copy_in, forecast.kernel,
                             forecast.copy_out, forecast.postprocessing, forecast.total};
  constexpr std::array kKeys = {"start_up", "preprocessing",  "copy_in", "kernel",
                                "copy_out", "postprocessing", "forecast"};
  std::string line = fmt::format("{:<12}{:>10}  {:<6}", to_string(work), format_size(bytes), device);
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

Exit calibrate(const Arguments& arguments, const Execution& execution, Console& console) {
  const std::vector<Work> works =
      arguments.works.empty() ? std::vector(kAllWork.begin(), kAllWork.end()) : arguments.works;
  const Words devices = calibrate_devices(works, execution, console);

  std::vector<std::uint64_t> sizes = arguments.sizes.empty() ? std::vector{384 * kMiB} : arguments.sizes;
  std::sort(sizes.begin(), sizes.end());
  console.summary(fmt::format("{:<12}{:>10}  {:<6}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>8}", "WORK, IN MS",
                              "SIZE", "DEVICE", "START-UP", "PRE", "COPY IN", "KERNEL", "COPY OUT", "POST", "FORECAST",
                              "MEASURED", "ERROR"));
  console.begin_list("trials");
  Sample sample;
  for (const std::uint64_t size : sizes) {
    if (arguments.runs > 0) sample.grow_to(size);
    for (const Work work : works) {
      for (const std::string& device : devices) {
        std::optional<double> measured;
        const auto run = [&] { run_process(work, sample.path(), device, execution.threads); };
        if (arguments.runs > 0) measured = median_of(arguments.runs, run, console);
        show(work, device, size, forecast(work, size, device, execution.threads), measured, console);
      }
    }
  }
  console.finish();
  return Exit::done;
}

}  // namespace headrace::cli
