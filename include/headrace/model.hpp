#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

#include "headrace/export.hpp"

// How long a process takes to hash cached files on each device. A job that is given no device takes the faster.
namespace headrace {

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

// `device` is "cpu" or "cuda", and `threads` is as in DeviceOptions. Starts no device.
HEADRACE_API Forecast forecast(Work work, std::uint64_t bytes, std::string_view device, unsigned threads = 0);

// Does the work on that file in a new process, and returns when that has ended.
using RunProcess = std::function<void(Work, const std::filesystem::path&)>;

// Measures each stage, and remembers that for this user, kind of machine and number of threads. It takes a few seconds
// for each work, and up to 3 GiB of memory. No process can time its own start and exit, so `run` must start others,
// with the same device and threads. `headrace calibrate` does all this.
HEADRACE_API void calibrate(std::span<const Work> works, std::string_view device, const RunProcess& run,
                            unsigned threads = 0);

}  // namespace headrace
