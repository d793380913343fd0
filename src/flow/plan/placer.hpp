#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "flow/plan/plan.hpp"
#include "flow/plan/shares.hpp"
#include "flow/plan/space.hpp"

namespace headrace::flow {

// For an order that is known in advance: how many tasks on, each value is next needed.
struct Foresight {
  Foresight(const TaskGraph& graph, std::span<const TaskId> order);

  std::vector<std::uint32_t> first_use;  // By value.
  std::vector<std::uint32_t> next_use;   // Beside TaskGraph::operands. kNone is never.
};

// What the machine's own rank is left with of a value. It answers for a kept one that it made, or that it has read.
enum class Fate : std::uint8_t { dropped, on_device, off_device };

// What happens on the devices, and between the ranks. Copies to and from the host tier have no offsets there yet.
struct Draft {
  std::vector<Command> commands;
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> peaks;  // By device.
  std::vector<Fate> fates;           // By value.
  std::vector<Resident> residents;   // Of one rank.
  std::uint64_t messages_hash = 0;   // As in Plan.
};

// Takes tasks as a scheduler chooses them, finds them memory, adds the copies that they need, and simulates the time.
// The host tier is taken to be endless, and as fast as the link.
//
// The rank that makes a value is its home, and never lets go of the last copy. Other ranks get it from there, from host
// tier to host tier. So a failure on one rank cannot lose what another keeps, and no GPU's stream waits for a rank.
class Placer {
 public:
  // `reserve` is the memory of each device that is kept clear for copies to run ahead in. With foresight, the value
  // that is needed last is evicted first; without, the one that was used longest ago.
  Placer(const TaskGraph& graph, const Machine& machine, std::uint64_t reserve, const Foresight* foresight = nullptr);
  Placer(const Placer&) = delete;
  Placer& operator=(const Placer&) = delete;

  // After its producers, on a device that it fits. Its uploads wait for the end of `gate`.
  void place(TaskId task, std::size_t device, TaskId gate = kNone);
  // Chooses the device itself.
  void deliver(TaskId task);

  [[nodiscard]] std::size_t devices() const { return units_.size(); }
  [[nodiscard]] bool fits(TaskId task, std::size_t device) const;
  [[nodiscard]] bool holds(std::size_t device, ValueId value) const { return units_[device].space.holds(value); }
  [[nodiscard]] std::uint64_t missing_bytes(TaskId task, std::size_t device) const;
  // When the task would end, were it placed there now and memory no object.
  [[nodiscard]] double would_end(TaskId task, std::size_t device) const;
  [[nodiscard]] double free_at(std::size_t device) const { return units_[device].computed; }
  [[nodiscard]] double end_of(TaskId task) const { return ends_[task]; }

  struct Arrival {
    ValueId value;
    std::uint32_t device;
  };
  // From now on, each value that comes to a device is appended there.
  void report_arrivals(std::vector<Arrival>* arrivals) { arrivals_ = arrivals; }

  [[nodiscard]] std::uint64_t bytes_moved() const;
  // The time so far, and a little for each byte, which decides between plans that compute takes equally long
  // for.
  [[nodiscard]] double cost() const;
  [[nodiscard]] static double cost_of_bytes(std::uint64_t bytes, const Processor& processor);
  [[nodiscard]] Draft finish();

 private:
  struct Unit {
    Space space;
    // When each lane is free.
    double uploaded = 0;
    double computed = 0;
    double downloaded = 0;
    std::uint64_t link_bytes = 0;
    std::uint64_t peer_bytes = 0;
  };

  struct State {
    std::uint32_t uses_left = 0;
    std::uint32_t home = kNone;  // None with an origin, where each rank reads its own.
  };

  struct Host {
    Shares::Range devices;
    // By value: when it is there, or can get there without a device. Negative for never.
    std::vector<float> since;
    double received = 0;
  };

  [[nodiscard]] std::int64_t now() const { return foresight_ != nullptr ? step_ : -step_; }
  // For Space::unlock.
  [[nodiscard]] std::int64_t remoteness(std::uint32_t next_use) const;
  [[nodiscard]] std::uint32_t rank_of(std::size_t device) const { return machine_.processors[device].rank; }
  // The rank's device, but for `other_than`, that has the value soonest. kNone if none has it.
  [[nodiscard]] std::uint32_t holder(ValueId value, std::uint32_t rank, std::size_t other_than = kNone) const;
  [[nodiscard]] bool on_host(ValueId value, std::uint32_t rank) const { return hosts_[rank].since[value] >= 0; }
  // When `store` would have it there.
  [[nodiscard]] double would_store(ValueId value, std::uint32_t rank) const;
  [[nodiscard]] Fate fate_of(ValueId value) const;

  void adopt_residents();
  void reserve_memory(TaskId task, std::size_t device);
  [[nodiscard]] bool try_to_reserve(TaskId task, std::size_t device);
  void upload(ValueId value, std::size_t device, TaskId gate);
  double download(ValueId value, std::size_t device, Tier to, TaskId delivery);
  // Brings it to the rank's host tier, best from the device `near`, and gives when.
  double store(ValueId value, std::uint32_t rank, std::uint32_t near);
  void evict(ValueId value, std::size_t device);
  void release(TaskId task);
  void note(ValueId value, std::size_t device) const;

  const TaskGraph& graph_;
  const Machine& machine_;
  const Foresight* const foresight_;
  // Each device's scratch memory stays where it is from task to task, like a value.
  const ValueId scratch_;
  std::vector<Unit> units_;
  std::vector<Host> hosts_;  // By rank.
  std::uint64_t sent_bytes_ = 0;

  std::vector<State> states_;
  std::vector<double> ends_;
  std::vector<CommandId> command_of_;
  std::vector<ValueId> fresh_;  // Of the task being placed: what has just been given memory.
  std::int64_t step_ = 0;
  std::vector<Arrival>* arrivals_ = nullptr;
  Draft draft_;
};

}  // namespace headrace::flow
