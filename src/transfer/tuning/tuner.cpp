#include "transfer/tuning/tuner.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "transfer/tuning/memory.hpp"

namespace headrace::transfer {
namespace {

constexpr std::size_t kRatesKept = 8;
// A challenger must win by this much, or equals would take turns for ever.
constexpr double kMargin = 1.02;
constexpr std::chrono::seconds kBetweenSaves(10);
// The first trials ran cold, and things change, so every candidate gets further turns: two transfers each, since the
// first pays for the switch. These many pass before each turn of the first sweep, of the second, and of the rest.
constexpr std::array<std::uint64_t, 3> kBetweenRetries{2, 8, 62};

}  // namespace

// The second best. Noise mostly slows a transfer down, but one may also have been lucky.
double Tuner::Candidate::rate() const {
  if (rates.size() < kTrials) return 0;
  std::vector<double> sorted(rates.begin(), rates.end());
  std::sort(sorted.begin(), sorted.end());
  return sorted[sorted.size() - 2];
}

Tuner::Tuner(std::string device) : device_(std::move(device)) {}

Tuner::Contest& Tuner::contest(Operation operation, std::uint64_t size, const std::vector<Choice>& candidates) {
  Contest& contest = contests_[{operation, std::bit_ceil(size)}];
  if (!contest.candidates.empty()) return contest;
  if (!remembered_) remembered_ = list_tuning();
  for (const Choice& choice : candidates) contest.candidates.push_back({choice});
  for (const TunedChoice& known : *remembered_) {
    if (known.device != device_ || known.operation != to_string(operation) || known.size_bytes != std::bit_ceil(size)) {
      continue;
    }
    const auto found = std::find(candidates.begin(), candidates.end(), Choice{known.route, known.piece_bytes});
    if (found == candidates.end()) continue;
    contest.winner = contest.saved_winner = found - candidates.begin();
    contest.candidates[*contest.winner].rates.assign(kTrials, static_cast<double>(known.bytes_per_second));
    contest.retries = kBetweenRetries.size() * candidates.size();
  }
  for (std::size_t i = 0; i < candidates.size() && !contest.winner; ++i) {
    contest.experiments.insert(contest.experiments.end(), kTrials, i);
  }
  contest.until_retry = contest.winner ? kBetweenRetries.back() : kBetweenRetries.front();
  return contest;
}

Choice Tuner::choose(Operation operation, std::uint64_t size, const std::vector<Choice>& candidates, bool timed) {
  const std::lock_guard lock(mutex_);
  Contest& state = contest(operation, size, candidates);
  const std::vector<Candidate>& all = state.candidates;
  if (timed && state.experiments.empty() && state.until_retry-- == 0) {
    // Without a winner, either trials have failed or the program queues far ahead of their results.
    const std::uint64_t sweep = state.winner ? state.retries / all.size() : kBetweenRetries.size();
    state.experiments.assign(2, state.retries++ % all.size());
    state.until_retry = kBetweenRetries[std::min(sweep, kBetweenRetries.size() - 1)];
  }
  if (!timed || state.experiments.empty()) return all[state.winner.value_or(0)].choice;
  const std::size_t chosen = state.experiments.front();
  state.experiments.pop_front();
  return all[chosen].choice;
}

void Tuner::record(const Plan& plan, std::chrono::duration<double> time) {
  std::unique_lock lock(mutex_);
  Contest& state = contests_[{plan.operation, std::bit_ceil(plan.size)}];
  std::vector<Candidate>& all = state.candidates;
  const auto timed = std::find_if(all.begin(), all.end(), [&](const Candidate& candidate) {
    return candidate.choice == Choice{plan.route, plan.piece};
  });
  if (timed == all.end() || time.count() <= 0) return;
  timed->rates.push_back(static_cast<double>(plan.size) / time.count());
  if (timed->rates.size() > kRatesKept) timed->rates.pop_front();

  if (!state.winner && std::any_of(all.begin(), all.end(), [](const Candidate& each) { return each.rate() == 0; })) {
    return;
  }
  const auto fastest = std::max_element(
      all.begin(), all.end(), [](const Candidate& left, const Candidate& right) { return left.rate() < right.rate(); });
  if (!state.winner || fastest->rate() > kMargin * all[*state.winner].rate()) state.winner = fastest - all.begin();
  // One that has just beaten the winner tries again at once.
  if (state.experiments.empty() && timed != all.begin() + *state.winner &&
      timed->rates.back() > kMargin * all[*state.winner].rate()) {
    state.experiments.push_back(timed - all.begin());
  }

  const auto now = std::chrono::steady_clock::now();
  if (state.winner == state.saved_winner || (state.saved && now - *state.saved < kBetweenSaves)) return;
  state.saved = now;
  state.saved_winner = state.winner;
  const Candidate& winner = all[*state.winner];
  const TunedChoice settled{device_,
                            std::string(to_string(plan.operation)),
                            std::bit_ceil(plan.size),
                            winner.choice.route,
                            winner.choice.piece,
                            static_cast<std::uint64_t>(winner.rate())};
  lock.unlock();
  remember(settled);
}

}  // namespace headrace::transfer
