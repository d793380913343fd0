#pragma once

#include <list>
#include <span>
#include <vector>

#include "flow/ends/output_file.hpp"
#include "flow/lower/job.hpp"
#include "flow/ranks.hpp"
#include "flow/runtime.hpp"

namespace headrace::flow {

// The outputs of one call, checked. Each member is collective.
class Destinations {
 public:
  // Touches none of them.
  Destinations(const std::vector<Output>& outputs, const Runtime& runtime, Ranks& ranks, const char* call);

  [[nodiscard]] const std::vector<Array>& arrays() const { return arrays_; }
  [[nodiscard]] const std::vector<Sink>& sinks() const { return sinks_; }

  void create_files();
  // The listener has its last chance to stop the run once the files are on disk, which may take long.
  void publish(const std::function<void(const Progress&)>& progress);

 private:
  [[nodiscard]] bool has_files() const;
  void add_files(const std::vector<std::string>& drafts);

  const std::vector<Output>& outputs_;
  Ranks& ranks_;
  std::vector<Array> arrays_;
  std::vector<Sink> sinks_;
  std::list<OutputFile> files_;
};

// Tiles are written while others are still to be read, and a kept input may be read again in any later run. So no
// output may lie in the memory of `inputs`, or of another.
void check_overlaps(std::span<const Array> arrays, std::span<const Sink> sinks, std::vector<ConstSpan> inputs);

}  // namespace headrace::flow
