#pragma once

#include <mpi.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/internal.hpp"
#include "transfer/mpi/command.hpp"
#include "transfer/mpi/switchboard.hpp"

namespace headrace::transfer {

class Dispatcher;

// Throws where MPI would refuse the rank or the tag, in a communicator of `size` ranks.
HEADRACE_INTERNAL void check_address(Operation operation, int rank, int tag, int size);

// A private communicator, and the one thread that moves its messages. That thread sleeps while there are none.
class HEADRACE_INTERNAL Channel {
 public:
  // Collective. It stays open until `close` or MPI_Finalize. Without a device there is no IPC.
  static std::shared_ptr<Channel> open(MPI_Comm parent, const Device* device = nullptr, std::uint64_t ipc_bytes = 0);

  // Collective. Waits for the commands, after failing those that have no counterpart.
  void close();
  // Cancels what has not been matched, and leaves the rest of closing to MPI_Finalize.
  void abandon();

  [[nodiscard]] int rank() const { return link_.rank(); }
  [[nodiscard]] int size() const { return link_.size(); }
  [[nodiscard]] const Arena& arena() const { return arena_; }

  // The order of these calls is the order of matching.
  void submit(Errand errand);
  // While closing, the caller's thread will ask this dispatcher for failed streams, which the channel's cannot.
  void watch(Dispatcher& dispatcher);

 private:
  // A channel closes in two barriers: after the first no command is left, and after the second no packet.
  enum class Stage { open, draining, first_barrier, flushing, second_barrier, closed };

  explicit Channel(MPI_Comm parent) : link_(parent) {}

  void stop();
  void release();
  void run_on_own_thread();
  void run();
  void admit();
  void step_commands();
  [[nodiscard]] bool idle() const;
  void step_closing();
  void rest(std::chrono::steady_clock::duration quiet_for);

  Link link_;
  Arena arena_;
  int key_ = MPI_KEYVAL_INVALID;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Errand> submitted_;
  bool closing_ = false;
  std::atomic<bool> abandoned_ = false;
  std::vector<std::weak_ptr<Dispatcher>> watched_;
  std::atomic<bool> stopped_ = false;
  bool released_ = false;
  std::thread thread_;

  // The thread's own.
  Switchboard board_{link_, arena_};
  std::map<const void*, std::deque<std::unique_ptr<Command>>> queued_;  // Only the first of each can have started.
  std::list<std::unique_ptr<Command>> unordered_;
  Stage stage_ = Stage::open;
  MPI_Request barrier_ = MPI_REQUEST_NULL;
  int any_abandoned_ = 0;
  bool has_core_to_spare_ = false;
};

}  // namespace headrace::transfer
