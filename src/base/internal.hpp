#pragma once

#include "headrace/export.hpp"

// Exported only for the libraries that are built and installed with this one. No installed header declares it.
#define HEADRACE_INTERNAL HEADRACE_API
