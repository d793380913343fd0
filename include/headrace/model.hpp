#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/export.hpp"

// How long a process takes to hash cached files on each device. A job that is given no device takes the faster.
namespace headrace::model {

// At the default settings. `gear` is the cutting and hashing of a save, and of the Xet hash. Later releases may add
// more at the end.
enum class Work { gear, blake3, md5_tree, sha1_tree, md5_window, sha1_window };

// As "md5-tree".
HEADRACE_API std::string_view to_string(Work work);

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

}  // namespace headrace::model
