#pragma once

#include <memory>
#include <set>
#include <vector>

#include "flow/run/executor.hpp"

namespace headrace::flow {

// Where the tiles of kept arrays are, between runs. An array that is dropped takes no lock: its memory is simply not
// claimed in the next plan.
class Ledger {
 public:
  // Collective. Ranks let go of an array at different times, but once one has, no run can use it again.
  [[nodiscard]] std::vector<std::shared_ptr<Kept>> list_common(Ranks& ranks);
  // By tier: the end of the last kept tile.
  [[nodiscard]] std::vector<std::uint64_t> ends(std::size_t devices);
  // After a run, be it whole or not. Nothing is overwritten until all that reads it has ended, so a value that was kept
  // before the run always has a copy or an origin. `changed` are the inputs that have been written to meanwhile.
  void record(const Job& job, const Plan& plan, const Outcome& outcome, const std::set<const Endpoint*>& changed);

 private:
  [[nodiscard]] std::vector<std::shared_ptr<Kept>> list();

  std::vector<std::weak_ptr<Kept>> kept_;  // In the order of their numbers.
  std::uint64_t last_number_ = 0;
};

}  // namespace headrace::flow
