#pragma once

#include <mpi.h>

#include <string>
#include <string_view>

#include "base/internal.hpp"

// Plain MPI calls, for every layer that makes some.
namespace headrace::transfer {

std::string describe_mpi_status(int status);
// Throws Errc::peer_failed.
void check_mpi(int status);

void require_running_mpi();
// And that it lets a thread of ours call it.
HEADRACE_INTERNAL void require_threaded_mpi();
// Refuses MPI_COMM_NULL and intercommunicators. `action` is a verb that takes one, such as "attach".
void require_one_group(MPI_Comm communicator, std::string_view action);

// Sleeps, where MPI_Wait would spin: ranks often outnumber the cores.
void await(MPI_Request& request);

}  // namespace headrace::transfer
