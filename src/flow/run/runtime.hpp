#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "flow/run/executor.hpp"

namespace headrace::flow {

// What an Engine and its arrays share.
class Runtime {
 public:
  explicit Runtime(const EngineOptions& options);

  [[nodiscard]] const Tiers& tiers() const { return tiers_; }
  // How the devices reach the caller's memory. Throws where they cannot.
  [[nodiscard]] Access access_to(const char* action, ConstSpan memory, bool pitched) const;

  Report plan(const std::vector<Output>& outputs, const RunOptions& options);
  Report run(const std::vector<Output>& outputs, const RunOptions& options, Part part = Part::whole);
  void trim();

 private:
  struct Prepared {
    Job job;
    Plan plan;
    Report report;
  };

  [[nodiscard]] std::unique_lock<std::timed_mutex> take_turn(const RunOptions& options);
  [[nodiscard]] Access check_output(const Output& output) const;
  [[nodiscard]] Prepared prepare(const std::vector<Output>& outputs, const RunOptions& options);
  [[nodiscard]] std::vector<std::shared_ptr<Kept>> all_kept();
  // By tier: the end of the last kept tile.
  [[nodiscard]] std::vector<std::uint64_t> kept_ends();
  void record_kept(const Prepared& prepared, const Outcome& outcome, const std::set<const Endpoint*>& changed);
  void learn_rates(const Outcome& outcome);

  const Scheduler scheduler_;
  const std::uint64_t tile_bytes_;
  const pid_t process_;
  Tiers tiers_;
  std::timed_mutex mutex_;
  Machine machine_;
  // An array that is dropped takes no lock: its tiles' memory is simply not claimed in the next plan.
  std::vector<std::weak_ptr<Kept>> kept_;
  ThreadPool lanes_;
};

}  // namespace headrace::flow
