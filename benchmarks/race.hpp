#pragma once

// Times rivals in turns, so that a machine whose speed drifts favours none of them.

#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "base/sizes.hpp"
#include "figures.hpp"
#include "headrace/text.hpp"
#include "headrace/transfer.hpp"

namespace headrace::bench {

struct Rival {
  std::string name;
  std::function<void()> run;
  std::function<void()> prepare = [] {};  // Before each run, off the clock.
  std::vector<double> seconds;            // In order, once the race is over.

  [[nodiscard]] double median() const { return seconds[seconds.size() / 2]; }
};

inline double time(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Each turn is `burst` timed runs, after one that warms up if `warm`.
inline void race(std::vector<Rival>& rivals, int turns, int burst = 1, bool warm = true) {
  for (int turn = 0; turn < turns; ++turn) {
    for (Rival& rival : rivals) {
      for (int run = warm ? -1 : 0; run < burst; ++run) {
        rival.prepare();
        const double seconds = time(rival.run);
        if (run >= 0) rival.seconds.push_back(seconds);
      }
    }
  }
  for (Rival& rival : rivals) std::sort(rival.seconds.begin(), rival.seconds.end());
}

// In billions of `amount` a second.
inline void report_rates(const std::string& table, const std::vector<Rival>& rivals, std::uint64_t amount,
                         std::string_view unit = "GB/s") {
  for (const Rival& rival : rivals) {
    std::vector<double> rates = rival.seconds;
    for (double& each : rates) each = static_cast<double>(amount) / 1e9 / each;
    report(table, rival.name, unit, rates);
  }
}

// In "ms" or "us".
inline void report_times(const std::string& table, const std::vector<Rival>& rivals, std::string_view unit) {
  for (const Rival& rival : rivals) {
    std::vector<double> times = rival.seconds;
    for (double& each : times) each *= unit == "ms" ? 1e3 : 1e6;
    report(table, rival.name, unit, times);
  }
}

inline std::string sized(std::string_view title, std::uint64_t bytes) {
  return fmt::format("{}, {}", title, format_size(bytes));
}

// The tuner, once it has settled, against every fixed choice at each size from 4 KiB to `largest`.
inline void race_tuner(const std::string& title, const std::vector<Route>& routes, std::uint64_t largest, bool print,
                       const std::function<TransferReport(std::uint64_t, const TransferOptions&)>& transfer) {
  for (std::uint64_t size = 4 * kKiB; size <= largest; size *= 4) {
    TransferReport tuned;
    std::vector<Rival> rivals{{"tuned", [&] { tuned = transfer(size, {}); }}};
    for (const Route route : routes) {
      for (std::uint64_t piece = std::min(size, 64 * kKiB); piece <= std::min(size, 4 * kMiB); piece *= 2) {
        if ((route == Route::pinned && size > 64 * kMiB) || piece < size / 4096) continue;
        rivals.push_back({fmt::format("{} {}", to_string(route), format_size(piece)), [=] {
                            transfer(size, {route, piece});
                          }});
      }
    }
    for (int i = 0; i < (size <= 64 * kMiB ? 200 : 16); ++i) rivals[0].run();
    race(rivals, 3, size <= 4 * kMiB ? 30 : size <= 64 * kMiB ? 3 : 1, size <= 64 * kMiB);
    // The winner among many owes something to luck, so it meets the tuner again.
    std::vector<Rival> finals{rivals[0], *std::min_element(rivals.begin() + 1, rivals.end(),
                                                           [](auto& a, auto& b) { return a.median() < b.median(); })};
    for (Rival& rival : finals) rival.seconds.clear();
    race(finals, 5, size <= 4 * kMiB ? 30 : size <= 64 * kMiB ? 3 : 1, size <= 64 * kMiB);
    finals[0].name = fmt::format("tuned: {} {}", to_string(tuned.route), format_size(tuned.piece_bytes));
    finals[1].name = "the best fixed choice: " + finals[1].name;
    if (print) report_times(sized(title, size), finals, "us");
  }
}

// How long the call alone takes, once warm.
inline void time_calls(const std::string& title, std::uint64_t largest, bool print,
                       const std::function<Transfer(std::uint64_t)>& call) {
  std::vector<double> medians;
  double slowest = 0;
  for (std::uint64_t size = 4 * kKiB; size <= largest; size *= 4) {
    std::vector<double> microseconds;
    const int calls = size <= 64 * kMiB ? 40 : 8;
    for (int i = 0; i < calls; ++i) {
      Transfer transfer;
      const double taken = time([&] { transfer = call(size); });
      transfer.wait();
      // The first half pins the memory for each of the tuner's choices.
      if (i >= calls / 2) microseconds.push_back(1e6 * taken);
    }
    std::sort(microseconds.begin(), microseconds.end());
    medians.push_back(microseconds[microseconds.size() / 2]);
    slowest = std::max(slowest, microseconds.back());
  }
  if (!print) return;
  const std::string table = fmt::format("The call of {}, 4 KiB to {}", title, format_size(largest));
  report(table, "the median at each size", "us", medians);
  report(table, "the slowest", "us", {slowest});
}

}  // namespace headrace::bench
