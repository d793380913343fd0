#pragma once

#include <mpi.h>

#include "transfer/mpi/channel.hpp"

// The OpenCL calls have no collective step in which to get a private communicator. So one channel is opened with MPI
// itself, and each communicator is given a context on it, the same on all of its ranks, when it is made.
namespace headrace::transfer::opencl {

// Collective, once MPI has started.
void open_world();
// Collective over a communicator that has just been made other than by duplicating. A duplicate needs no call.
void give_context(MPI_Comm communicator);

// MPI_DATATYPE_NULL until the world is open.
MPI_Datatype memory_datatype();

// Both throw where MPI is not fit for transfers.
Channel& world_channel();
Address address_in(MPI_Comm communicator, Operation operation, int rank, int tag);

}  // namespace headrace::transfer::opencl
