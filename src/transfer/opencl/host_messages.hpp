#pragma once

#include <mpi.h>

#include <vector>

#include "transfer/plan.hpp"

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
// Moves them all at once, and waits. `status` is that of the receive.
int move_messages(const std::vector<HostMessage>& messages, MPI_Comm communicator, MPI_Status* status);

}  // namespace headrace::transfer::opencl
