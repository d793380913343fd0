#include "flow/run/executor.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "base/trace.hpp"

namespace headrace::flow {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How far a lane queues ahead of its stream, which is also how long a failure takes to stop it.
constexpr double kSecondsAhead = 0.05;
constexpr std::size_t kLeastEventsAhead = 3;
constexpr std::size_t kMostEventsAhead = 128;
// An event is recorded this often even if no other lane needs it.
constexpr double kSecondsPerEvent = 0.002;
// A thread that sleeps wakes too late for a short run, so for this long it polls a GPU instead, as CUDA itself does.
constexpr std::chrono::milliseconds kEagerness(20);

class Executor {
 public:
  Executor(const Errand& errand, Tiers& tiers)
      : errand_(errand),
        plan_(errand.plan),
        graph_(errand.job.graph),
        tiers_(tiers),
        lanes_(count_lanes(tiers.devices().size())),
        awaited_(plan_.commands.size()),
        events_(plan_.commands.size()) {
    outcome_.ended.resize(lanes_.size());
    outcome_.begun.resize(lanes_.size());
    for (CommandId id = 0; id < plan_.commands.size(); ++id) {
      const Command& command = plan_.commands[id];
      if (errand.part == (command.computes() ? Part::transfers : Part::compute)) continue;
      lanes_[command.lane()].commands.push_back(id);
      total_bytes_ += bytes_of(command);
      for (const CommandId earlier : waits(id)) awaited_[earlier] = true;
    }
  }

  Outcome run(ThreadPool& threads) {
    // A run that is stopped at once touches nothing.
    guarded([&] { report(0); });
    guarded([&] {
      for (Lane lane = 0; lane < lanes_.size(); ++lane) {
        if (!lanes_[lane].commands.empty()) start(lane, threads);
      }
      watch();
    });
    if (std::unique_lock lock(mutex_); outcome_.failure) {
      lock.unlock();
      guarded([&] { errand_.ranks.raise_alarm(); });
    }
    std::unique_lock lock(mutex_);
    all_ended_.wait(lock, [&] { return running_ == 0; });
    if (errand_.part != Part::whole) outcome_.ended = outcome_.begun = std::vector<CommandId>(lanes_.size(), kNone);
    return std::move(outcome_);
  }

 private:
  struct LaneState {
    std::vector<CommandId> commands;
    std::condition_variable advanced;
  };

  // Commands that are queued, up to an event.
  struct Batch {
    CommandId last = 0;
    double seconds = 0;
    std::uint64_t bytes = 0;
    Clock::time_point since;
  };

  [[nodiscard]] std::span<const CommandId> waits(CommandId id) const {
    return errand_.part == Part::whole ? plan_.waits(id) : std::span<const CommandId>();
  }

  [[nodiscard]] std::uint64_t bytes_of(const Command& command) const {
    return graph_.values[command.computes() ? graph_.operands_of(command.task).back() : command.value].bytes;
  }

  template <class Action>
  void guarded(const Action& action) {
    try {
      action();
    } catch (...) {
      stop(std::current_exception());
    }
  }

  void stop(const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (!outcome_.failure) outcome_.failure = failure;
    stopping_ = true;
    for (LaneState& lane : lanes_) lane.advanced.notify_all();
  }

  void start(Lane lane, ThreadPool& threads) {
    const std::lock_guard lock(mutex_);
    threads.submit([this, lane] {
      guarded([&] { drive(lane); });
      if (is_on_device(lane)) guarded([&] { tiers_.stream(lane).synchronize(); });
      if (lane == kSendLane || lane == kReceiveLane) guarded([&] { drain(lane); });
      const std::lock_guard ending(mutex_);
      if (--running_ == 0) all_ended_.notify_all();
    });
    ++running_;
  }

  void watch() {
    const Clock::time_point eager_until = Clock::now() + (tiers_.on_gpus() ? kEagerness : 0ms);
    for (bool ended = false; !ended && !stopping_;) {
      while (running_ != 0 && Clock::now() < eager_until) std::this_thread::yield();
      {
        std::unique_lock lock(mutex_);
        ended = all_ended_.wait_for(lock, 100ms, [&] { return running_ == 0; });
      }
      if (!stopping_) report(ended ? total_bytes_ : done_bytes_.load());
      if (!ended && errand_.ranks.alarmed()) stop(nullptr);
    }
  }

  void report(std::uint64_t done_bytes) const {
    if (errand_.progress) errand_.progress({"computing", done_bytes, total_bytes_});
  }

  [[nodiscard]] std::string name_of(Lane lane) const {
    if (!is_on_device(lane)) return std::array{"flow: read", "flow: write", "flow: receive", "flow: send"}[lane];
    constexpr std::array kNames{"upload", "compute", "download"};
    return fmt::format("flow: {} {} ({})", kNames[static_cast<std::size_t>(work_of(lane))], device_of(lane),
                       tiers_.devices()[device_of(lane)].name());
  }

  void drive(Lane lane) {
    const TraceLane trace_lane(name_of(lane));
    const Stream& stream = tiers_.stream(lane);
    // To time a command on a device, the tracer has to wait for it.
    const bool ahead = is_on_device(lane) && !tracing();
    std::deque<Batch> queued;
    Batch open;
    double seconds_queued = 0;
    for (const CommandId id : lanes_[lane].commands) {
      const Command& command = plan_.commands[id];
      for (const CommandId earlier : waits(id)) await(earlier, lane, ahead);
      if (stopping_) return;
      outcome_.begun[lane] = id + 1;
      {
        const TraceScope trace(command.computes() ? graph_.stage_of(command.task).name : label_of(command),
                               bytes_of(command));
        if (command.peer == kNone) {
          command.computes() ? compute(command, device_of(lane)) : copy(command, lane);
        } else if (!pass_message(command, bytes_of(command))) {
          return stop(nullptr);
        }
        if (!ahead && is_on_device(lane)) stream.synchronize();
      }
      open = {id, open.seconds + plan_.seconds[id], open.bytes + bytes_of(command), Clock::now()};
      if (ahead && !awaited_[id] && open.seconds < kSecondsPerEvent) {
        announce(lane, id, {});
        continue;
      }
      announce(lane, id, ahead ? stream.record() : Event());
      seconds_queued += open.seconds;
      queued.push_back(std::exchange(open, {}));
      const auto too_many = [&] {
        return queued.size() > (seconds_queued > kSecondsAhead ? kLeastEventsAhead : kMostEventsAhead);
      };
      // Where commands take far longer than was expected, progress would otherwise lag.
      const auto seen_to_end = [&] {
        return Clock::now() > queued.front().since + 20ms && events_[queued.front().last].done();
      };
      for (; !queued.empty() && (!ahead || too_many() || seen_to_end()); queued.pop_front()) {
        retire(queued.front(), false);
        seconds_queued -= queued.front().seconds;
      }
    }
    for (const Batch& batch : queued) retire(batch, true);
  }

  void announce(Lane lane, CommandId id, Event event) {
    const std::lock_guard lock(mutex_);
    events_[id] = std::move(event);
    outcome_.ended[lane] = id + 1;
    if (awaited_[id]) lanes_[lane].advanced.notify_all();
  }

  // With plenty queued behind the event, sleeping costs nothing, and leaves the driver to the lanes that are queueing.
  void wait_for(const Event& event, bool promptly) const {
    tiers_.on_gpus() ? poll_until([&] { return event.done(); }, promptly ? kEagerness : 0ms) : event.wait();
  }

  void retire(const Batch& batch, bool promptly) {
    wait_for(events_[batch.last], promptly);
    done_bytes_ += batch.bytes;
    const std::lock_guard lock(mutex_);
    events_[batch.last] = {};
  }

  void await(CommandId earlier, Lane lane, bool ahead) {
    const Lane other = plan_.commands[earlier].lane();
    std::unique_lock lock(mutex_);
    lanes_[other].advanced.wait(lock, [&] { return outcome_.ended[other] > earlier || stopping_; });
    const Event event = events_[earlier];
    lock.unlock();
    if (stopping_) return;
    ahead ? tiers_.stream(lane).wait(event) : wait_for(event, true);
  }

  // False if the sender has stopped.
  bool pass_message(const Command& command, std::uint64_t bytes) {
    const Stream& stream = tiers_.stream(command.lane());
    if (command.lane() == kReceiveLane)
      return errand_.ranks.receive(tiers_.span(command.to, bytes), command.peer, stream);
    errand_.ranks.send(tiers_.span(command.from, bytes), command.peer, stream);
    return true;
  }

  void drain(Lane lane) {
    for (const CommandId id : lanes_[lane].commands) {
      if (id >= outcome_.begun[lane]) pass_message(plan_.commands[id], 0);
    }
  }

  static const char* label_of(const Command& command) {
    if (command.peer != kNone) return command.lane() == kSendLane ? "send" : "receive";
    if (command.between_devices()) return "copy from a peer";
    if (is_on_device(command.lane())) return work_of(command.lane()) == Work::upload ? "upload" : "download";
    if (command.lane() == kReadLane) return command.from.tier == kSpill ? "unspill" : "read";
    return command.to.tier == kSpill ? "spill" : "write";
  }

  void compute(const Command& command, std::size_t device) {
    Kernels& kernels = tiers_.kernels(device);
    const Task& task = graph_.tasks[command.task];
    std::vector<std::byte*> addresses;
    for (const ValueId value : graph_.operands_of(command.task)) {
      const std::uint64_t offset = plan_.offsets[task.first_operand + addresses.size()];
      addresses.push_back(kernels.address(tiers_.span({command.to.tier, offset}, graph_.size(value))));
    }
    std::byte* const scratch = kernels.address(tiers_.span(command.to, task.scratch));
    // A failure stays off the stream, which would then drop the copies that keep kept values safe.
    kernels.submit([this, &kernels, &task, scratch, addresses = std::move(addresses)] {
      if (stopping_) return;
      const InsideRun inside(errand_.runtime);
      const std::span all(addresses);
      guarded([&] {
        errand_.job.operations[task.stage].run(
            {kernels, task.at, all.first(task.inputs), all.subspan(task.inputs), scratch});
      });
    });
  }

  void copy(const Command& command, Lane lane) {
    const auto start = Clock::now();
    const Stream& stream = tiers_.stream(lane);
    const std::uint64_t bytes = bytes_of(command);
    if (command.from.tier == kOutside) {
      const Origin& origin = errand_.job.origin_of(command.value);
      origin.endpoint->read(origin.grid.box(origin.grid.position(command.value - origin.first)),
                            tiers_.span(command.to, bytes), stream);
    } else if (command.to.tier == kOutside) {
      const Task& task = graph_.tasks[command.task];
      const Operation& delivery = errand_.job.operations[task.stage];
      errand_.sinks[delivery.output].endpoint->write(delivery.grid.box({task.at[0], task.at[1], task.at[2]}),
                                                     tiers_.span(command.from, bytes), stream);
    } else if (command.from.tier == kSpill) {
      tiers_.spill().read(command.from.offset, tiers_.span(command.to, bytes), stream);
    } else if (command.to.tier == kSpill) {
      tiers_.spill().write(command.to.offset, tiers_.span(command.from, bytes), stream);
    } else {
      stream.copy(tiers_.span(command.to, bytes), tiers_.span(command.from, bytes));
    }
    if (is_on_device(lane)) return;
    Outcome::Moved& moved = outcome_.channels[static_cast<std::size_t>(channel_of(graph_, command))];
    moved = {moved.bytes + bytes, moved.seconds + std::chrono::duration<double>(Clock::now() - start).count()};
  }

  const Errand& errand_;
  const Plan& plan_;
  const TaskGraph& graph_;
  Tiers& tiers_;
  std::vector<LaneState> lanes_;
  std::vector<bool> awaited_;
  std::uint64_t total_bytes_ = 0;
  std::atomic<std::uint64_t> done_bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable all_ended_;
  std::vector<Event> events_;  // By command, from when it is queued until it is seen to have ended.
  std::atomic<std::size_t> running_ = 0;
  std::atomic<bool> stopping_ = false;
  Outcome outcome_;
};

}  // namespace

Outcome execute(const Errand& errand, Tiers& tiers, ThreadPool& threads) {
  return Executor(errand, tiers).run(threads);
}

}  // namespace headrace::flow
