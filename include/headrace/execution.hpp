#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "headrace/device.hpp"

namespace headrace {

struct Progress {
  std::string_view stage;  // One word for people, such as "saving".
  std::uint64_t done_bytes = 0;
  std::uint64_t total_bytes = 0;  // 0 while unknown.
};

// Where work on files runs, and who hears of it.
struct Execution {
  // Without one, each job takes a GPU if there is one and the job is long enough to repay starting it.
  std::optional<Device> device;
  // DeviceOptions::threads, where no device is given.
  unsigned threads = 0;
  // Called up to ten times a second, from any thread but one at a time. What it throws ends the job cleanly and reaches
  // the caller.
  std::function<void(const Progress&)> progress;
};

}  // namespace headrace
