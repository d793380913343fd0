#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/threads.hpp"
#include "headrace/checkpoint.hpp"

namespace headrace::store {

// What the callers and the work of one save share.
struct SaveOutcome {
  // For the work: the caller's memory is not needed any more.
  void let_caller_go();
  void wait_until_let_go();
  // Throws the failure.
  CheckpointReport wait();
  [[nodiscard]] bool has_ended();

  Event captured;

  std::mutex mutex;
  std::condition_variable changed;
  bool let_go = false;
  bool ended = false;
  bool awaited = false;
  CheckpointReport report;
  std::optional<Error> failure;
};

// Runs saves one after another in the background. Both its end and the program's exit wait for them.
class SaveQueue {
 public:
  // Whatever `work` holds is let go of before the outcome is given. `name` is for the report of a failure.
  void submit(const std::shared_ptr<SaveOutcome>& outcome, std::string name, std::function<CheckpointReport()> work);
  void wait();

 private:
  ThreadPool thread_{1};
};

}  // namespace headrace::store
