#pragma once

#include <memory>
#include <vector>

#include "base/progress.hpp"
#include "base/threads.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/restore/place.hpp"

namespace headrace::store {

// Writes files in the background: small ones many to a task, large ones over many tasks. A file gets its name only once
// every chunk has been checked and its metadata is set. One thread may call.
class FileWriter {
 public:
  FileWriter(ChunkReader& reader, ThreadPool& workers, bool overwrite, Tally& tally, ProgressMeter& meter);

  void write(Place place);
  void wait();

 private:
  class Target;

  struct Part {
    std::shared_ptr<Target> target;
    std::vector<std::pair<std::uint64_t, Ref>> chunks;  // By their offsets in the file.
  };
  struct Task {
    std::vector<Part> parts;
    std::uint64_t size = 0;
    std::size_t folders = 0;
  };

  void begin_part(const std::shared_ptr<Target>& target);
  void submit();
  void run(const Task& task);

  ChunkReader& reader_;
  const bool overwrite_;
  Tally& tally_;
  ProgressMeter& meter_;
  Recycler<Bytes> buffers_;
  Task task_;
  TaskGroup tasks_;
};

}  // namespace headrace::store
