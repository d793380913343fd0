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
  // Why the device's half could not all be queued. The host's may have succeeded before that was known.
  std::optional<Error> unqueued;
};

}  // namespace headrace::transfer
