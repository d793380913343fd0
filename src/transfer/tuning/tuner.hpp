#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/internal.hpp"
#include "transfer/plan.hpp"

namespace headrace::transfer {

struct Choice {
  Route route = Route::automatic;
  std::uint64_t piece = 0;

  bool operator==(const Choice&) const = default;
};

// Learns the fastest choice for each operation and each doubling of size by timing the program's own transfers, so that
// it costs no start-up and sees the real file system and network. What it settles on is remembered for later runs.
class HEADRACE_INTERNAL Tuner {
 public:
  // Each candidate is timed this often, in a row, before one is settled on.
  static constexpr unsigned kTrials = 3;

  // Timings are comparable, and so remembered, only under the same `device`.
  explicit Tuner(std::string device);

  // `candidates` depend only on the operation and the doubling. The first serves until more is known. Where the
  // transfer will be timed, the choice may be an experiment.
  Choice choose(Operation operation, std::uint64_t size, const std::vector<Choice>& candidates, bool timed);
  void record(const Plan& plan, std::chrono::duration<double> time);

 private:
  struct Candidate {
    Choice choice;

    std::deque<double> rates;  // The latest few.

    [[nodiscard]] double rate() const;
  };

  struct Contest {
    std::vector<Candidate> candidates;
    std::optional<std::size_t> winner;
    std::deque<std::size_t> experiments;  // The candidates of the next transfers.
    std::uint64_t until_retry = 0;
    std::uint64_t retries = 0;
    std::optional<std::chrono::steady_clock::time_point> saved;
    std::optional<std::size_t> saved_winner;
  };

  Contest& contest(Operation operation, std::uint64_t size, const std::vector<Choice>& candidates);

  const std::string device_;
  std::mutex mutex_;
  std::optional<std::vector<TunedChoice>> remembered_;  // Read at the first choice, which the store never asks for.
  std::map<std::pair<Operation, std::uint64_t>, Contest> contests_;
};

}  // namespace headrace::transfer
