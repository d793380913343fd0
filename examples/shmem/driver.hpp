#pragma once

#include "problem.hpp"

// All of main. It times each version of the exchange in turn, and compares every run with that of one process. The
// status is 1 if any bit differs, and 2 for a bad command line.
int drive(const Problem& problem, int argc, char** argv);
