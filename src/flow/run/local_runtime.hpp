#pragma once

#include <memory>
#include <vector>

#include "base/internal.hpp"
#include "flow/run/executor.hpp"
#include "flow/run/ledger.hpp"
#include "flow/run/turns.hpp"

namespace headrace::flow {

// Plans and runs on the devices of this process, together with any other ranks.
class LocalRuntime final : public Runtime {
 public:
  LocalRuntime(const EngineOptions& options, std::shared_ptr<Ranks> ranks);

  [[nodiscard]] std::shared_ptr<Endpoint> reach(const char* action, const MemoryLayout& layout, const Extent& extent,
                                                std::shared_ptr<const void> owner) const override;
  Report plan(const std::vector<Output>& outputs, const RunOptions& options) override;
  Report run(const std::vector<Output>& outputs, const RunOptions& options) override {
    return run(outputs, options, Part::whole);
  }
  Report run(const std::vector<Output>& outputs, const RunOptions& options, Part part);
  void trim() override;

  // For outputs that are checked and open already.
  Report plan(std::span<const Array> arrays, std::span<const Sink> sinks, const RunOptions& options);
  Report run(std::span<const Array> arrays, std::span<const Sink> sinks, const RunOptions& options,
             Part part = Part::whole);
  // Gives back the disk space that nothing kept uses.
  void trim_spill();

 private:
  struct Prepared {
    Job job;
    Plan plan;
    Report report;
  };

  // `ready` is the last step, which may still refuse the job.
  [[nodiscard]] Prepared prepare(std::span<const Array> arrays, std::span<const Sink> sinks, const RunOptions& options,
                                 const std::function<void(const Prepared&)>& ready);
  void get_ready(const Prepared& prepared, std::span<const Array> arrays, std::span<const Sink> sinks);
  void learn_rates(const Outcome& outcome);

  const Scheduler scheduler_;
  const std::shared_ptr<Ranks> ranks_;
  std::unique_ptr<Tiers> tiers_;
  Turns turns_;
  Machine machine_;
  Ledger ledger_;
  std::unique_ptr<ThreadPool> lanes_;
};

// Collective.
HEADRACE_INTERNAL Engine make_engine(const EngineOptions& options, std::shared_ptr<Ranks> ranks);

}  // namespace headrace::flow
