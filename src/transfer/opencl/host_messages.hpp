#pragma once

#include <mpi.h>

#include <memory>
#include <vector>

#include "transfer/port.hpp"

// MPI's calls, for the datatype MPI_CL_MEM. Each returns an MPI error code, after the communicator's handler has seen
// it.
namespace headrace::transfer::opencl {

struct HostMessage {
  Operation operation;
  const void* buffer;  // Writable for a receive.
  int count;
  int rank;
  int tag;
};

// Gives a request that all of MPI's waits and tests accept.
int start_message(const HostMessage& message, MPI_Comm communicator, MPI_Request* request);
// If `request` came from start_message: keeps its failure from MPI, which would take it to the handler of
// MPI_COMM_WORLD, and gives the place where that will be once the request has completed. Otherwise null.
std::shared_ptr<const Outcome> take_over_failure(MPI_Request request);
// For a call that does not take MPI_CL_MEM.
int refuse_datatype(const char* call, MPI_Comm communicator);
// Moves them all at once, and waits. `status` is that of the receive.
int move_messages(const std::vector<HostMessage>& messages, MPI_Comm communicator, MPI_Status* status);

}  // namespace headrace::transfer::opencl
