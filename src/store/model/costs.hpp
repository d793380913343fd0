#pragma once

#include <optional>

#include "headrace/internal/calibration.hpp"

namespace headrace::store {

using model::Forecast;
using model::Work;

// What one work costs on one device with one number of threads.
struct Costs {
  // In seconds.
  double start_up = 0;
  double set_up = 0;
  double buffers = 0;  // For all of them; a job that is smaller takes fewer.
  // In seconds for each byte of input.
  double read = 0;
  double copy_in = 0;
  double kernel = 0;
  double copy_out = 0;
  double postprocessing = 0;
  // What the stages take together, as a multiple of `flow`. They compete for memory, but also warm its caches.
  double friction = 1;
};

struct Setting {
  Work work;
  bool gpu;
  unsigned threads;  // Not 0.
};

// Throws Errc::invalid_argument for what names no device.
Setting setting_of(Work work, std::string_view device, unsigned threads);

// Seconds for each byte in a long job, if the stages did not disturb each other.
double flow(const Costs& costs, bool gpu);

// `weight` is the kernel's work for each byte, as a multiple of that at the default settings.
Forecast forecast(const Setting& setting, std::uint64_t bytes, double weight);

std::optional<Costs> recall_costs(const Setting& setting);
// Throws where they cannot be kept.
void remember_costs(const Setting& setting, const Costs& costs);

}  // namespace headrace::store
