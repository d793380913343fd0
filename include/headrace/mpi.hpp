#pragma once

#include <mpi.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "headrace/device.hpp"
#include "headrace/export.hpp"
#include "headrace/transfer.hpp"

// Messages as commands of a stream, on the terms of transfer.hpp. Link headrace::mpi. The MPI library need not know of
// CUDA, and must have been started with MPI_THREAD_MULTIPLE.
namespace headrace {

struct CommunicatorOptions {
  // Device memory through which this rank sends to the GPUs of its node. A message takes up to half of it; those that
  // find no room go through MPI. 0 turns IPC off for this rank, both ways.
  std::uint64_t ipc_bytes = std::uint64_t{128} << 20;
};

struct Send {
  ConstPitchedSpan from;
  int destination = MPI_PROC_NULL;
  int tag = 0;
};

struct Receive {
  PitchedSpan into;
  int source = MPI_ANY_SOURCE;
  int tag = MPI_ANY_TAG;
};

// The ranks of an MPI communicator, with a private channel between them: its messages and the program's own never meet.
// They are matched by MPI's rules. Receives take part in the order of the calls, and so do sends to one rank with one
// tag; other sends, when their streams reach them. Either side may be host or device memory, with or without gaps.
class HEADRACE_API Communicator {
 public:
  // Collective. Transfers may use the streams of any device, but only those of `device` use IPC.
  static Communicator attach(MPI_Comm communicator, const Device& device, const CommunicatorOptions& options = {});

  Communicator(Communicator&& other) noexcept;
  Communicator& operator=(Communicator&& other) noexcept;
  // Collective, unless MPI_Finalize has come first and done its work. Pending transfers still run, and those that turn
  // out to have no counterpart fail. While an exception unwinds, it waits for no other rank, and cancels them.
  ~Communicator();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  // Ends when `from` may be reused. As with MPI_Send, that may be only once the receive has started.
  [[nodiscard]] Transfer send_async(ConstPitchedSpan from, int destination, int tag, const Stream& stream,
                                    const TransferOptions& options = {}) const;
  // A shorter message leaves the rest of `into` alone. A longer one is dropped, and fails the receive.
  [[nodiscard]] Transfer receive_async(PitchedSpan into, int source, int tag, const Stream& stream,
                                       const TransferOptions& options = {}) const;
  // One command in which all the messages move at once, so ranks cannot deadlock by all sending first. No byte that is
  // received may be part of another message.
  [[nodiscard]] Transfer exchange_async(const std::vector<Send>& sends, const std::vector<Receive>& receives,
                                        const Stream& stream, const TransferOptions& options = {}) const;

  // Holds the stream until a request, of any communicator, completes. Takes the request over, leaving MPI_REQUEST_NULL.
  // Detaching waits for it too.
  [[nodiscard]] Transfer wait_async(MPI_Request& request, const Stream& stream) const;

 private:
  struct State;

  explicit Communicator(std::unique_ptr<State> state);
  [[nodiscard]] const State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace headrace
