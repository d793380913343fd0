#pragma once

namespace headrace::device {

// What DeviceOptions::threads comes to.
unsigned thread_count(unsigned asked);

}  // namespace headrace::device
