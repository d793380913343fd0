#pragma once

#include <functional>
#include <optional>

#include "headrace/device.hpp"
#include "headrace/progress.hpp"

namespace headrace {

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
