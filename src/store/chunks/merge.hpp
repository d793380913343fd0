#pragma once

#include <functional>
#include <memory>
#include <span>

#include "store/chunks/run.hpp"

namespace headrace::store {

// Thrown with the path of an input that could not be read.
struct UnreadableRun {
  std::string path;
  Errc code;
};

// Writes one run in place of several. It lists each of their packs once, if `wanted` accepts its id.
void merge_runs(std::span<const std::shared_ptr<Run>> runs, const std::function<bool(const std::string&)>& wanted,
                std::unique_ptr<Disk::Output> output);

}  // namespace headrace::store
