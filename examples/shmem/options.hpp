#pragma once

#include <string_view>

#include "solver.hpp"

struct Version {
  const char* name;
  std::unique_ptr<Solver> (*make)(const Slab& slab);
};

struct Options {
  // Throws std::invalid_argument.
  static Options parse(const Problem& problem, const std::vector<std::string_view>& words, int ranks);
  static std::string usage(const Problem& problem);

  Shape shape;
  int steps = 100;
  int repeats = 7;
  std::vector<Version> versions;
  bool physics = false;
};
