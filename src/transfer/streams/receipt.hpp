#pragma once

#include <memory>

#include "headrace/device.hpp"
#include "transfer/streams/stream_port.hpp"

namespace headrace::transfer {

// What a Transfer holds.
struct Receipt {
  Device device;
  Event passed;
  std::shared_ptr<Verdict> verdict;
};

}  // namespace headrace::transfer
