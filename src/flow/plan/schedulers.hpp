#pragma once

#include <functional>
#include <limits>
#include <string>

#include "flow/plan/placer.hpp"

// Each scheduler simulates a few settings of its own, and gives the draft of the best.
namespace headrace::flow {

class Contest {
 public:
  Contest(const TaskGraph& graph, const Machine& machine) : graph_(graph), machine_(machine) {}

  // `schedule` places every task, or gives up once `lost`. `describe` is called only for a new winner.
  void enter(std::uint64_t reserve, const Foresight* foresight, const std::function<void(Placer&)>& schedule,
             const std::function<std::string()>& describe);
  [[nodiscard]] bool lost(const Placer& placer) const;
  // From now on, an entry that moves twice the bytes must cost 3.5% less to win, which is about what the simulation can
  // tell apart.
  void favour_thrift() { thrifty_ = true; }
  // Whether one more entry would make planning take too long.
  [[nodiscard]] bool exhausted() const;

  [[nodiscard]] double cost() const { return cost_; }
  [[nodiscard]] Draft take_winner() { return std::move(winner_); }
  [[nodiscard]] const std::string& description() const { return description_; }

 private:
  const TaskGraph& graph_;
  const Machine& machine_;
  std::size_t entries_ = 0;
  double cost_ = std::numeric_limits<double>::infinity();
  std::uint64_t bytes_ = 0;
  bool thrifty_ = false;
  Draft winner_;
  std::string description_;
};

void enter_planned(Contest& contest, const TaskGraph& graph, const Machine& machine);
void enter_fifo(Contest& contest, const TaskGraph& graph, const Machine& machine, bool data_aware);
void enter_victream(Contest& contest, const TaskGraph& graph, const Machine& machine, bool before_ready);

}  // namespace headrace::flow
