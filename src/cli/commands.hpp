#pragma once

#include "cli/arguments.hpp"

namespace headrace::cli {

Command init, save, restore, list, diff, copy;
Command verify, repair, forget, gc;
Command hash, chunks, compare, info, calibrate;
Command serve;

}  // namespace headrace::cli
