#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "transfer/mpi/half.hpp"
#include "transfer/port.hpp"

namespace headrace::transfer {

// What a front hands to a channel.
struct Errand {
  std::shared_ptr<Port> port;
  std::vector<Address> addresses;  // One for each of the port's plans.
  // The command also waits for this, and frees it.
  MPI_Request request = MPI_REQUEST_NULL;
  // Where there is one, setting it cancels what has not been matched.
  std::shared_ptr<std::atomic<bool>> cancel;
};

// An errand as the channel's thread runs it. Its receives are posted as soon as it is made.
class Command {
 public:
  Command(Switchboard& board, Errand errand);

  // Does what can be done now. True once the command has finished.
  bool step(bool cancel);

  [[nodiscard]] const void* queue() const { return errand_.port->queue(); }

 private:
  bool move_messages(bool cancel);
  // Tells the port what the halves have posted, and how much longer they need it.
  void hand_over();
  bool test_request(bool cancel);
  [[nodiscard]] Outcome outcome() const;

  Switchboard& board_;
  Errand errand_;
  bool started_ = false;
  Pace pace_;
  std::vector<std::unique_ptr<Half>> halves_;
  std::vector<bool> sealed_;
  std::optional<Error> request_failure_;
  std::optional<Outcome> outcome_;
};

}  // namespace headrace::transfer
