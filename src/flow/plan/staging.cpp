#include "flow/plan/staging.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "headrace/text.hpp"

namespace headrace::flow {
namespace {

// Ranks, above that of any value that the run still needs.
constexpr std::int64_t kNeededAfterTheRun = std::int64_t{1} << 40;
constexpr std::int64_t kWelcomeAfterTheRun = std::int64_t{1} << 41;
// Tiles by which reads and writes may run ahead.
constexpr std::uint64_t kTilesAhead = 4;
// Pinning is slow, so large tiles get fewer.
constexpr std::uint64_t kMostStaging = 256 * kMiB;

bool touches_host(const Command& command) { return command.from.tier == kHost || command.to.tier == kHost; }

class Stager {
 public:
  Stager(const Draft& draft, const TaskGraph& graph, const Machine& machine, std::uint64_t reserve)
      : draft_(draft),
        graph_(graph),
        machine_(machine),
        host_({.capacity = machine.host_capacity,
               .reserve = reserve,
               .least_hole = graph.largest_value / 4,
               .most_dead =
                   std::max(2 * graph.largest_value, std::min(2 * kTilesAhead * graph.largest_value, kMostStaging))},
              graph.values.size(), [this](ValueId value) { save(value); }),
        // Endless, so that a refusal can say how much it would take.
        spill_({.capacity = std::uint64_t{1} << 62}, graph.values.size(), {}),
        next_use_(graph.values.size(), kNone) {
    for (ValueId value = 0; value < graph.values.size(); ++value) {
      overflows_ = overflows_ || draft_.fates[value] == Fate::off_device;
    }
  }

  Plan run() {
    std::vector<CommandId> following(draft_.commands.size());
    for (CommandId id = draft_.commands.size(); id-- > 0;) {
      if (touches_host(draft_.commands[id])) following[id] = std::exchange(next_use_[draft_.commands[id].value], id);
    }
    adopt_residents();
    plan_.commands.reserve(draft_.commands.size() * 3 / 2);
    std::vector<CommandId> renumbered(draft_.commands.size());
    for (CommandId id = 0; id < draft_.commands.size(); ++id) {
      Command command = draft_.commands[id];
      if (command.gate != kNone) command.gate = renumbered[command.gate];
      if (touches_host(command)) (command.to.tier == kHost ? command.to : command.from) = bring(command, id);
      renumbered[id] = plan_.commands.size();
      plan_.commands.push_back(command);
      if (!touches_host(command)) continue;
      next_use_[command.value] = following[id];
      release(command.value, id);
      host_.replenish_reserve();
    }
    plan_.residents = draft_.residents;
    plan_.messages_hash = draft_.messages_hash;
    plan_.offsets = draft_.offsets;
    plan_.peaks = {0, spill_.peak(), host_.peak()};
    plan_.peaks.insert(plan_.peaks.end(), draft_.peaks.begin(), draft_.peaks.end());
    return std::move(plan_);
  }

 private:
  void adopt_residents() {
    for (const Resident& resident : draft_.residents) {
      const ValueId value = resident.value;
      const Place place = resident.place;
      if (place.tier == kSpill) spill_.adopt(value, place.offset, graph_.size(value));
      if (place.tier != kHost) continue;
      host_.adopt(value, place.offset, graph_.size(value));
      host_.unlock(value, rank(value, 0));
    }
  }

  [[nodiscard]] bool needed(ValueId value) const {
    return next_use_[value] != kNone || draft_.fates[value] == Fate::off_device;
  }

  [[nodiscard]] std::int64_t rank(ValueId value, CommandId now) const {
    if (next_use_[value] != kNone) return next_use_[value];
    return (needed(value) ? kNeededAfterTheRun : kWelcomeAfterTheRun) - now;
  }

  Place bring(const Command& command, CommandId now) {
    const ValueId value = command.value;
    if (host_.holds(value)) {
      host_.lock(value);
      return {kHost, host_.slot(value).offset};
    }
    if (!host_.allocate(value, graph_.size(value), now)) {
      fail(Errc::out_of_memory, "the host budget of {} is too small: a tile needs {} bytes",
           format_size(machine_.host_capacity), graph_.largest_value);
    }
    const Place place{kHost, host_.slot(value).offset};
    if (command.from.tier == kHost) {
      const Place from = spill_.holds(value) ? Place{kSpill, spill_.slot(value).offset} : Place{};
      plan_.commands.push_back({.value = value, .from = from, .to = place});
    }
    return place;
  }

  void release(ValueId value, CommandId now) {
    // Where all that is kept fits on the devices, pinning memory for second copies would be a waste.
    if (needed(value) || (draft_.fates[value] == Fate::on_device && overflows_))
      return host_.unlock(value, rank(value, now));
    host_.discard(value);
    if (spill_.holds(value) && draft_.fates[value] == Fate::dropped) spill_.discard(value);
  }

  void save(ValueId value) {
    const Access origin = graph_.values[value].origin;
    const bool can_be_had_again = origin == Access::direct ? next_use_[value] == kNone : origin != Access::none;
    if (!needed(value) || spill_.holds(value) || can_be_had_again) return;
    (void)spill_.allocate(value, graph_.size(value), 0);
    plan_.commands.push_back(
        {.value = value, .from = {kHost, host_.slot(value).offset}, .to = {kSpill, spill_.slot(value).offset}});
  }

  const Draft& draft_;
  const TaskGraph& graph_;
  const Machine& machine_;
  Space host_;
  Space spill_;
  std::vector<CommandId> next_use_;
  bool overflows_ = false;
  Plan plan_;
};

// Reading back what is kept may swap all of it out of the devices. A run that would leave no room for that is refused,
// so that nothing can be kept and yet be out of reach.
std::uint64_t spill_for_kept(const Draft& draft, const TaskGraph& graph, const Machine& machine) {
  std::uint64_t bytes = 0;
  std::uint64_t largest = 0;
  bool swaps = false;
  for (ValueId value = 0; value < graph.values.size(); ++value) {
    if (draft.fates[value] == Fate::dropped) continue;
    if (graph.values[value].origin == Access::none) bytes += graph.size(value);
    largest = std::max(largest, graph.size(value));
    swaps = swaps || draft.fates[value] == Fate::off_device;
  }
  return swaps && bytes + 2 * largest > machine.host_capacity ? bytes : 0;
}

}  // namespace

Plan stage(const Draft& draft, const TaskGraph& graph, const Machine& machine) {
  const std::uint64_t reserve = std::min(kTilesAhead * graph.largest_value, machine.host_capacity / 4);
  Plan plan = Stager(draft, graph, machine, reserve).run();
  if (plan.peaks[kSpill] > machine.spill_capacity) plan = Stager(draft, graph, machine, 0).run();
  const bool keeps_more = std::any_of(graph.values.begin(), graph.values.end(),
                                      [](const Value& value) { return value.kept && value.producer != kNone; });
  const std::uint64_t needed = std::max(plan.peaks[kSpill], keeps_more ? spill_for_kept(draft, graph, machine) : 0);
  if (needed > machine.spill_capacity) {
    fail(Errc::no_space, "the spill budget of {} is too small: the job needs {} bytes, or more memory",
         format_size(machine.spill_capacity), needed);
  }
  return plan;
}

}  // namespace headrace::flow
