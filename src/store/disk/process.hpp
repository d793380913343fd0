#pragma once

#include <string>
#include <string_view>

namespace headrace::store {

// Names this process among all that ever run anywhere: MACHINE-PID-START.
std::string this_process();

// True only when that is certain, so never for a process of another machine or container.
bool process_has_ended(std::string_view process);

}  // namespace headrace::store
