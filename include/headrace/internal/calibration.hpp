#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "headrace/model.hpp"

// For the command alone. It is not installed, and may change.
namespace headrace::model {

inline constexpr std::array kAllWork = {Work::gear,      Work::blake3,     Work::md5_tree,
                                        Work::sha1_tree, Work::md5_window, Work::sha1_window};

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
