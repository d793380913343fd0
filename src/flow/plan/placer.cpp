#include "flow/plan/placer.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace headrace::flow {
namespace {

// Above the rank of any value that the run still needs.
constexpr std::int64_t kAfterTheRun = std::int64_t{1} << 40;

}  // namespace

Foresight::Foresight(const TaskGraph& graph, std::span<const TaskId> order)
    : first_use(graph.values.size(), kNone), next_use(graph.operands.size()) {
  for (std::size_t step = order.size(); step-- > 0;) {
    std::uint32_t operand = graph.tasks[order[step]].first_operand;
    for (const ValueId value : graph.operands_of(order[step])) next_use[operand++] = first_use[value];
    for (const ValueId value : graph.inputs(order[step])) first_use[value] = step;
  }
}

Placer::Placer(const TaskGraph& graph, const Machine& machine, std::uint64_t reserve, const Foresight* foresight)
    : graph_(graph),
      machine_(machine),
      foresight_(foresight),
      scratch_(graph.values.size()),
      states_(graph.values.size()),
      ends_(graph.tasks.size()),
      command_of_(graph.tasks.size(), kNone) {
  draft_.offsets.resize(graph.operands.size());
  draft_.commands.reserve(2 * graph.tasks.size());
  for (std::size_t device = 0; device < machine.processors.size(); ++device) {
    const std::uint64_t capacity = machine.processors[device].capacity;
    const Space::Limits limits{.capacity = capacity,
                               .reserve = std::min(reserve, capacity / 4),
                               .least_hole = graph.largest_value / 4,
                               .most_dead = std::max(reserve, 32 * graph.largest_value)};
    units_.push_back({Space(limits, scratch_ + 1, [this, device](ValueId value) { evict(value, device); })});
  }
  std::vector<float> since(states_.size());
  for (ValueId value = 0; value < states_.size(); ++value) {
    const Access origin = graph.values[value].origin;
    states_[value].uses_left = graph.consumers(value).size();
    since[value] = origin == Access::memory || origin == Access::file ? 0 : -1;
  }
  for (std::uint32_t rank = 0; rank < machine.ranks(); ++rank) {
    const Shares::Range devices{static_cast<std::uint32_t>(machine.first_device(rank)),
                                static_cast<std::uint32_t>(machine.first_device(rank + 1))};
    hosts_.push_back({devices, since});
  }
  adopt_residents();
}

// A kept value's home is a rank that has it off its devices, if there is one, since that need write nothing back.
void Placer::adopt_residents() {
  for (const auto& [value, place, rank] : graph_.residents) {
    std::uint32_t& home = states_[value].home;
    if (graph_.values[value].origin == Access::none && (home == kNone || place.tier < kFirstDevice)) home = rank;
    if (place.tier < kFirstDevice) {
      hosts_[rank].since[value] = 0;
      continue;
    }
    Space& space = units_[hosts_[rank].devices.first + place.tier - kFirstDevice].space;
    space.adopt(value, place.offset, graph_.size(value));
    space.unlock(value, remoteness(foresight_ != nullptr ? foresight_->first_use[value] : kNone));
  }
}

std::int64_t Placer::remoteness(std::uint32_t next_use) const {
  if (foresight_ == nullptr) return -step_;
  return next_use != kNone ? next_use : kAfterTheRun - step_;
}

std::uint32_t Placer::holder(ValueId value, std::uint32_t rank, std::size_t other_than) const {
  std::uint32_t best = kNone;
  for (std::uint32_t device = hosts_[rank].devices.first; device < hosts_[rank].devices.end; ++device) {
    if (device == other_than || !holds(device, value)) continue;
    if (best == kNone || units_[device].space.slot(value).ready < units_[best].space.slot(value).ready) best = device;
  }
  return best;
}

double Placer::would_store(ValueId value, std::uint32_t rank) const {
  if (on_host(value, rank)) return hosts_[rank].since[value];
  const std::uint64_t bytes = graph_.values[value].bytes;
  if (const std::uint32_t near = holder(value, rank); near != kNone) {
    return std::max(units_[near].downloaded, units_[near].space.slot(value).ready) +
           machine_.processors[near].download_seconds(bytes);
  }
  return std::max(hosts_[rank].received, would_store(value, states_[value].home)) + machine_.message_seconds(bytes);
}

bool Placer::fits(TaskId task, std::size_t device) const {
  return units_.size() == 1 || graph_.working_set(task) <= machine_.processors[device].capacity;
}

std::uint64_t Placer::missing_bytes(TaskId task, std::size_t device) const {
  std::uint64_t bytes = 0;
  for (const ValueId input : graph_.inputs(task)) bytes += holds(device, input) ? 0 : graph_.values[input].bytes;
  return bytes;
}

double Placer::would_end(TaskId task, std::size_t device) const {
  const Unit& unit = units_[device];
  const Processor& processor = machine_.processors[device];
  double uploaded = unit.uploaded;
  double start = unit.computed;
  for (const ValueId input : graph_.inputs(task)) {
    if (holds(device, input)) {
      start = std::max(start, unit.space.slot(input).ready);
      continue;
    }
    const Value& value = graph_.values[input];
    const std::uint32_t source = holder(input, processor.rank);
    if (machine_.linked && source != kNone) {
      uploaded = std::max(uploaded, units_[source].space.slot(input).ready) + processor.peer_seconds(value.bytes);
    } else {
      const double available = value.origin == Access::none ? would_store(input, processor.rank) : 0;
      uploaded = std::max(uploaded, available) + processor.upload_seconds(value.bytes);
    }
    start = std::max(start, uploaded);
  }
  return start + processor.task_seconds(graph_, task);
}

void Placer::place(TaskId task, std::size_t device, TaskId gate) {
  Unit& unit = units_[device];
  const Task& placed = graph_.tasks[task];
  reserve_memory(task, device);
  for (const ValueId input : graph_.inputs(task)) {
    if (const auto found = std::find(fresh_.begin(), fresh_.end(), input); found != fresh_.end()) {
      upload(std::exchange(*found, kNone), device, gate);
    }
  }

  double start = unit.computed;
  std::uint32_t operand = placed.first_operand;
  for (const ValueId input : graph_.inputs(task)) {
    start = std::max(start, unit.space.slot(input).ready);
    draft_.offsets[operand++] = unit.space.slot(input).offset;
  }
  if (placed.in_place) unit.space.rename(graph_.inputs(task).back(), graph_.outputs(task).front());
  for (const ValueId output : graph_.outputs(task)) {
    start = std::max(start, unit.space.slot(output).busy_until);
    draft_.offsets[operand++] = unit.space.slot(output).offset;
  }
  const double end = ends_[task] = unit.computed = start + machine_.processors[device].task_seconds(graph_, task);
  for (const ValueId value : graph_.operands_of(task)) {
    if (unit.space.holds(value)) unit.space.slot(value).busy_until = std::max(unit.space.slot(value).busy_until, end);
  }
  for (const ValueId output : graph_.outputs(task)) {
    unit.space.slot(output).ready = end;
    states_[output].home = rank_of(device);
    note(output, device);
  }

  Place scratch{tier_of(device), 0};
  if (placed.scratch != 0) {
    scratch.offset = unit.space.slot(scratch_).offset;
    unit.space.slot(scratch_).busy_until = end;
    unit.space.unlock(scratch_, foresight_ != nullptr ? step_ + 64 : remoteness(kNone));
  }
  command_of_[task] = draft_.commands.size();
  draft_.commands.push_back({.task = task, .to = scratch, .rank = rank_of(device)});
  release(task);
  unit.space.replenish_reserve();
}

void Placer::deliver(TaskId task) {
  const ValueId value = graph_.inputs(task).front();
  const bool direct = graph_.stage_of(task).sink == Access::direct;
  const std::uint32_t stated = graph_.tasks[task].at[3];
  const std::uint32_t home = states_[value].home;
  const std::uint32_t rank = stated != 0 ? stated - 1 : home != kNone ? home : value % hosts_.size();
  std::uint32_t device = holder(value, rank);
  if (device == kNone && (direct || (home == kNone && !on_host(value, rank)))) {
    for (device = hosts_[rank].devices.first; !fits(task, device);) ++device;
    reserve_memory(task, device);
    upload(value, device, kNone);
  }
  if (direct) {
    ends_[task] = download(value, device, kOutside, task);
  } else {
    ends_[task] = store(value, rank, device);
    draft_.commands.push_back({.value = value, .task = task, .from = {kHost}, .to = {kOutside}, .rank = rank});
  }
  release(task);
  if (device != kNone) units_[device].space.replenish_reserve();
}

void Placer::reserve_memory(TaskId task, std::size_t device) {
  if (try_to_reserve(task, device)) return;
  // What the task itself has locked is in the way. Laid end to end, it fits.
  Space& space = units_[device].space;
  for (const ValueId value : fresh_) space.discard(value, false);
  if (space.holds(scratch_)) space.discard(scratch_, false);
  for (const ValueId input : graph_.inputs(task)) {
    if (space.holds(input)) space.unlock(input, now());
  }
  space.clear();
  if (!try_to_reserve(task, device)) throw std::logic_error("a task was placed on a device that it does not fit");
}

bool Placer::try_to_reserve(TaskId task, std::size_t device) {
  Space& space = units_[device].space;
  const Task& placed = graph_.tasks[task];
  const auto allocate = [&](ValueId value, bool for_kernel) {
    if (space.holds(value)) return true;
    if (!space.allocate(value, graph_.size(value), now(), for_kernel)) return false;
    fresh_.push_back(value);
    return true;
  };
  fresh_.clear();
  for (const ValueId input : graph_.inputs(task)) {
    if (space.holds(input)) space.lock(input);
  }
  if (placed.scratch != 0) {
    if (space.holds(scratch_) && space.size(scratch_) < placed.scratch) space.discard(scratch_);
    if (space.holds(scratch_)) {
      space.lock(scratch_);
    } else if (!space.allocate(scratch_, placed.scratch, now(), true)) {
      return false;
    }
  }
  for (const ValueId output : graph_.outputs(task).subspan(placed.in_place ? 1 : 0)) {
    if (!allocate(output, true)) return false;
  }
  const std::span<const ValueId> inputs = graph_.inputs(task);
  return std::all_of(inputs.begin(), inputs.end(), [&](ValueId input) { return allocate(input, false); });
}

void Placer::upload(ValueId value, std::size_t device, TaskId gate) {
  const std::uint64_t bytes = graph_.values[value].bytes;
  const Processor& processor = machine_.processors[device];
  Unit& unit = units_[device];
  Space::Slot& slot = unit.space.slot(value);
  const double start = std::max({unit.uploaded, slot.busy_until, gate != kNone ? ends_[gate] : 0});
  Place from{graph_.values[value].origin == Access::direct ? kOutside : kHost};
  if (const std::uint32_t source = holder(value, processor.rank, device); source != kNone && machine_.linked) {
    Space::Slot& original = units_[source].space.slot(value);
    from = {tier_of(source), original.offset};
    unit.uploaded = std::max(start, original.ready) + processor.peer_seconds(bytes);
    unit.peer_bytes += bytes;
    original.busy_until = std::max(original.busy_until, unit.uploaded);
    original.downloaded = true;
  } else {
    const double available = from.tier == kHost ? store(value, processor.rank, source) : 0;
    unit.uploaded = std::max(start, available) + processor.upload_seconds(bytes);
    unit.link_bytes += bytes;
  }
  slot.ready = slot.busy_until = unit.uploaded;

  draft_.commands.push_back({.value = value,
                             .from = from,
                             .to = {tier_of(device), slot.offset},
                             .gate = gate != kNone ? command_of_[gate] : kNone,
                             .rank = processor.rank});
  note(value, device);
}

double Placer::download(ValueId value, std::size_t device, Tier to, TaskId delivery) {
  Unit& unit = units_[device];
  Space::Slot& slot = unit.space.slot(value);
  const std::uint64_t bytes = graph_.values[value].bytes;
  unit.downloaded = std::max(unit.downloaded, slot.ready) + machine_.processors[device].download_seconds(bytes);
  unit.link_bytes += bytes;
  slot.busy_until = std::max(slot.busy_until, unit.downloaded);
  slot.downloaded = true;

  draft_.commands.push_back(
      {.value = value, .task = delivery, .from = {tier_of(device), slot.offset}, .to = {to}, .rank = rank_of(device)});
  return unit.downloaded;
}

double Placer::store(ValueId value, std::uint32_t rank, std::uint32_t near) {
  Host& host = hosts_[rank];
  if (on_host(value, rank)) return host.since[value];
  if (near != kNone) return host.since[value] = download(value, near, kHost, kNone);
  const std::uint32_t home = states_[value].home;
  if (home == kNone || home == rank) throw std::logic_error("a value is nowhere");
  const std::uint64_t bytes = graph_.values[value].bytes;
  host.received = std::max(host.received, store(value, home, holder(value, home))) + machine_.message_seconds(bytes);
  sent_bytes_ += bytes;
  draft_.commands.push_back({.value = value, .from = {kHost}, .to = {kOutside}, .peer = rank, .rank = home});
  return host.since[value] = host.received;
}

// Only the last of its home's devices to let go of a value writes it back.
void Placer::evict(ValueId value, std::size_t device) {
  const std::uint32_t rank = rank_of(device);
  if (value == scratch_ || states_[value].home != rank) return;
  for (std::size_t other = hosts_[rank].devices.first; other < hosts_[rank].devices.end; ++other) {
    if (other != device && units_[other].space.retains(value)) return;
  }
  store(value, rank, device);
}

void Placer::release(TaskId task) {
  for (const ValueId input : graph_.inputs(task)) --states_[input].uses_left;
  std::uint32_t operand = graph_.tasks[task].first_operand;
  for (const ValueId value : graph_.operands_of(task)) {
    const bool dead = states_[value].uses_left == 0 && !graph_.values[value].kept;
    const std::int64_t next = remoteness(foresight_ != nullptr ? foresight_->next_use[operand++] : kNone);
    for (Unit& unit : units_) {
      if (unit.space.holds(value)) dead ? unit.space.discard(value) : unit.space.unlock(value, next);
    }
  }
  ++step_;
}

void Placer::note(ValueId value, std::size_t device) const {
  if (arrivals_ != nullptr) arrivals_->push_back({value, static_cast<std::uint32_t>(device)});
}

std::uint64_t Placer::bytes_moved() const {
  std::uint64_t bytes = 0;
  for (const Unit& unit : units_) bytes += unit.link_bytes + unit.peer_bytes;
  return bytes;
}

double Placer::cost() const {
  double seconds = 0;
  for (std::size_t device = 0; device < units_.size(); ++device) {
    const Unit& unit = units_[device];
    seconds =
        std::max({seconds, unit.computed, unit.downloaded, unit.link_bytes / machine_.processors[device].duplex_rate});
  }
  for (const Host& host : hosts_) seconds = std::max(seconds, host.received);
  return seconds + cost_of_bytes(bytes_moved() + sent_bytes_, machine_.processors.front());
}

double Placer::cost_of_bytes(std::uint64_t bytes, const Processor& processor) {
  return bytes / processor.upload_rate / 4;
}

Fate Placer::fate_of(ValueId value) const {
  const std::uint32_t home = states_[value].home;
  if (!graph_.values[value].kept || (home != kNone && home != machine_.rank)) return Fate::dropped;
  return holder(value, machine_.rank) != kNone ? Fate::on_device : Fate::off_device;
}

Draft Placer::finish() {
  for (const Unit& unit : units_) draft_.peaks.push_back(unit.space.peak());
  for (ValueId value = 0; value < states_.size(); ++value) draft_.fates.push_back(fate_of(value));
  return std::move(draft_);
}

}  // namespace headrace::flow
