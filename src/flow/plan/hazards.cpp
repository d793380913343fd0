#include "flow/plan/hazards.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace headrace::flow {
namespace {

struct Range {
  std::uint64_t end;
  ValueId value;
  CommandId writer;
  std::uint32_t last_reader = kNone;  // Starts a list with one entry for each lane.
};

struct Reader {
  CommandId command;
  std::uint32_t next;
};

class Hazards {
 public:
  Hazards(Plan& plan, const TaskGraph& graph, std::size_t devices)
      : plan_(plan), graph_(graph), lanes_(count_lanes(devices)), tiers_(tier_of(devices)), passed_(lanes_ * lanes_) {
    for (const auto& [value, place, rank] : plan.residents) {
      tiers_[place.tier].emplace(place.offset, Range{place.offset + graph.size(value), value, kNone});
    }
    for (const Command& command : plan.commands) lane_of_.push_back(command.lane());
  }

  void run() {
    for (current_ = 0; current_ < plan_.commands.size(); ++current_) {
      plan_.first_wait.push_back(plan_.all_waits.size());
      const Command& command = plan_.commands[current_];
      wait_for(command.gate);
      for_each_range(
          plan_, graph_, command, [&](Place place, ValueId value) { read(place, value); },
          [&](Place place, std::uint64_t size, ValueId value) { write(place, size, value); });
    }
    plan_.first_wait.push_back(plan_.all_waits.size());
  }

 private:
  void wait_for(CommandId earlier) {
    if (earlier == kNone || lane_of_[earlier] == lane_of_[current_]) return;
    CommandId& passed = passed_[lane_of_[current_] * lanes_ + lane_of_[earlier]];
    if (earlier < passed) return;
    if (const auto own = plan_.all_waits.begin() + plan_.first_wait.back(); own != plan_.all_waits.end()) {
      plan_.all_waits.erase(std::remove(own, plan_.all_waits.end(), passed - 1), plan_.all_waits.end());
    }
    passed = earlier + 1;
    plan_.all_waits.push_back(earlier);
  }

  void read(Place place, ValueId value) {
    const auto found = tiers_[place.tier].find(place.offset);
    // A fault of a scheduler's must never become a wrong result.
    if (found == tiers_[place.tier].end() || found->second.value != value) {
      throw std::logic_error("a plan reads a value from where it is not");
    }
    Range& range = found->second;
    wait_for(range.writer);
    for (std::uint32_t reader = range.last_reader; reader != kNone; reader = readers_[reader].next) {
      if (lane_of_[readers_[reader].command] != lane_of_[current_]) continue;
      readers_[reader].command = current_;
      return;
    }
    readers_.push_back({current_, range.last_reader});
    range.last_reader = readers_.size() - 1;
  }

  void write(Place place, std::uint64_t size, ValueId value) {
    std::map<std::uint64_t, Range>& ranges = tiers_[place.tier];
    const Range written{place.offset + size, value, current_};
    auto each = first_ending_after(ranges, place.offset);
    while (each != ranges.end() && each->first < written.end) {
      Range& old = each->second;
      wait_for(old.writer);
      for (std::uint32_t reader = old.last_reader; reader != kNone; reader = readers_[reader].next) {
        wait_for(readers_[reader].command);
      }
      if (each->first == place.offset && old.end == written.end) {
        old = written;
        return;
      }
      old.value = kNone;
      if (old.end > written.end) ranges.emplace_hint(std::next(each), written.end, old);
      if (each->first < place.offset) {
        old.end = place.offset;
        ++each;
      } else {
        each = ranges.erase(each);
      }
    }
    ranges.emplace_hint(each, place.offset, written);
  }

  Plan& plan_;
  const TaskGraph& graph_;
  const std::size_t lanes_;
  std::vector<std::map<std::uint64_t, Range>> tiers_;
  std::vector<Reader> readers_;
  std::vector<Lane> lane_of_;
  // For each pair of lanes: the first knows that the second has ended its commands before this one.
  std::vector<CommandId> passed_;
  CommandId current_ = 0;
};

}  // namespace

void add_waits(Plan& plan, const TaskGraph& graph, std::size_t devices) { Hazards(plan, graph, devices).run(); }

}  // namespace headrace::flow
