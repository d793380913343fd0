#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/internal.hpp"
#include "transfer/plan.hpp"

namespace headrace::transfer {

class Tuner;

// Where a part's bytes lie while the host has them. It is a ring unless it holds the whole part.
struct Window {
  std::byte* base = nullptr;
  std::uint64_t capacity = 0;

  [[nodiscard]] std::byte* at(std::uint64_t offset) const { return base + offset % capacity; }
};

// Between `size` bytes of a part, from `offset` on, and `staging`, in the part's direction.
struct Copy {
  std::size_t part = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::byte* staging = nullptr;
  bool staging_on_device = false;
};

using Ticket = std::uint64_t;

struct Outcome {
  TransferReport report;
  std::optional<Error> failure;
};

// The device's half of one command: a CUDA or host stream, an OpenCL queue, or plain host memory. The other half, which
// makes the file or MPI calls, knows nothing more of it than this.
//
// No call waits for the device or throws. The first failure sticks, and makes every poll but `finish` come true, so
// check `failed` before trusting one. `post`, `kick`, `copied` and `fail` may be called from several threads.
class HEADRACE_INTERNAL Port {
 public:
  using Clock = std::chrono::steady_clock;

  // Of two commands with the same `queue`, other than null, the second starts only after the first has finished.
  Port(std::vector<Plan> plans, std::shared_ptr<Tuner> tuner, const void* queue);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  virtual ~Port();

  [[nodiscard]] const std::vector<Plan>& plans() const { return plans_; }
  [[nodiscard]] const void* queue() const { return queue_; }

  // Whether the work before the command has ended.
  bool started();
  // Whether copies may be posted before that, to run when the queue gets there. Their staging must be no window.
  [[nodiscard]] virtual bool takes_copies_early() const { return false; }
  // Once it has started, whether the part's window may be used.
  bool ready(std::size_t part);
  [[nodiscard]] virtual Window window(std::size_t part) const = 0;

  // Every copy that is posted must be kicked, and polled until it is done.
  Ticket post(const Copy& copy);
  // `pause` spends one of a plan's rounds, where the next copy may be long in coming.
  void kick(bool pause);
  bool copied(Ticket ticket);
  // Says, once, that the part has no more copies to post or kick.
  virtual void seal(std::size_t /*part*/) {}
  // Says, after every part is sealed, that the queue need wait for nothing but the copies. It saves a trip to the host.
  virtual void let_queue_go() {}

  // Publishes the outcome and releases the queue. Poll it, with the same outcome, until it is true. The port's own
  // failure takes the place of the outcome's.
  bool finish(Outcome& outcome);

  void fail(const Error& error);
  [[nodiscard]] bool failed() const { return failed_; }

  // Leaves time spent waiting for a peer out of what the tuner is told.
  void discount(Clock::duration waited) { discounted_ += waited; }

 private:
  virtual bool has_started() = 0;
  virtual bool is_ready(std::size_t part) = 0;
  virtual Ticket post_copy(const Copy& copy) = 0;
  virtual void start_copies(bool pause) = 0;
  virtual bool has_copied(Ticket ticket) = 0;
  // May still add a failure to the outcome, but must not throw.
  virtual bool release(Outcome& outcome) = 0;

  template <class Action>
  auto unless_failed(const Action& action, decltype(action()) otherwise);

  const std::vector<Plan> plans_;
  const std::shared_ptr<Tuner> tuner_;
  const void* const queue_;
  std::optional<Clock::time_point> start_;
  Clock::duration discounted_{};
  std::mutex failure_mutex_;
  std::optional<Error> failure_;
  std::atomic<bool> failed_ = false;
};

// The last resort for a failure that nobody is left to be told of.
HEADRACE_INTERNAL void warn_of_unseen(const Error& failure);

}  // namespace headrace::transfer
