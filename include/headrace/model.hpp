#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/export.hpp"

// How long a process takes to hash cached files on each device. A job that is given no device takes the faster.
namespace headrace::model {

// At the default settings. `gear` is the cutting and hashing of a save, and of the Xet hash.
enum class Work { gear, blake3, md5_tree, sha1_tree, md5_window, sha1_window };
inline constexpr std::array kAllWork = {Work::gear,      Work::blake3,     Work::md5_tree,
                                        Work::sha1_tree, Work::md5_window, Work::sha1_window};

// As "md5-tree".
HEADRACE_API const char* to_string(Work work);

// In seconds. The five stages overlap on a GPU, so the total is less than the sum.
struct Forecast {
  double start_up = 0;       // Starting and ending the process, and CUDA in it.
  double preprocessing = 0;  // Taking memory, and reading into it.
  double copy_in = 0;
  double kernel = 0;
  double copy_out = 0;
  double postprocessing = 0;  // The host's work on what came out, such as the hash over all digests.
  double total = 0;
  bool calibrated = false;  // If not, it rests on the figures of a typical machine.
};

// `device` and `threads` are as for Device::open, but no device is started. A machine's GPUs count as alike.
HEADRACE_API Forecast forecast(Work work, std::uint64_t bytes, std::string_view device, unsigned threads = 0);

struct Calibration {
  std::vector<Work> works{kAllWork.begin(), kAllWork.end()};
  std::string device = "cpu";
  unsigned threads = 0;
  // Does the work on that file in a new process, with that device and those threads, and returns when it has ended. No
  // process can time its own start and exit.
  std::function<void(Work, const std::filesystem::path&)> run;
  // To test the forecast with, each in the median of `runs` processes. At most half of the spare memory.
  std::vector<std::uint64_t> sizes;
  unsigned runs = 3;
};

struct Trial {
  Work work = Work::gear;
  std::uint64_t bytes = 0;
  Forecast forecast;
  std::optional<double> measured;  // Unless `runs` was 0.
};

// Measures each stage, and remembers that for this user, kind of machine and number of threads. It takes a few seconds
// for each work, and up to 4 GiB of memory. `headrace calibrate` calls this.
HEADRACE_API std::vector<Trial> calibrate(const Calibration& calibration);

}  // namespace headrace::model
