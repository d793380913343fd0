#pragma once

#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <mutex>

#include "base/internal.hpp"
#include "base/threads.hpp"
#include "transfer/files/file_end.hpp"
#include "transfer/port.hpp"

namespace headrace::transfer {

// The threads that run file commands. Its destructor waits for them.
class HEADRACE_INTERNAL FileCrew {
 public:
  explicit FileCrew(unsigned threads);

  // The most that work on one command.
  [[nodiscard]] unsigned threads() const { return helpers_.size(); }

  // Commands of one `line` run in the order given. Each line has a thread to itself while it has any, so no command
  // waits for one of another line.
  void submit(const void* line, std::shared_ptr<Port> port, std::shared_ptr<FileEnd> file);

 private:
  struct Command {
    std::shared_ptr<Port> port;
    std::shared_ptr<FileEnd> file;
  };

  void serve(const void* line);

  std::mutex mutex_;
  std::map<const void*, std::deque<Command>> lines_;
  ThreadPool helpers_;
  ThreadPool leaders_{std::numeric_limits<unsigned>::max()};
};

}  // namespace headrace::transfer
