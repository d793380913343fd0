#pragma once

#include "base/threads.hpp"
#include "transfer/files/file_end.hpp"
#include "transfer/port.hpp"

namespace headrace::transfer {

// Moves a started command's one part between its port and a file. The caller takes part, so the command ends even if
// every helper is stuck elsewhere.
Outcome pump(Port& port, FileEnd& file, ThreadPool& helpers);

}  // namespace headrace::transfer
