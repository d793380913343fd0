#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace headrace::store {

// Names this process among all that ever run anywhere: MACHINE-PID-START.
std::string this_process();

// Never true for a process of another machine, or of another container that may still run. One from before this
// machine's last boot is known by having been `silent` since.
bool process_has_ended(std::string_view process, std::chrono::seconds silent = {});

}  // namespace headrace::store
