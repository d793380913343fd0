#pragma once

#include <mpi.h>

#include "headrace/flow.hpp"

// Link headrace::mpi. MPI must have been started with MPI_THREAD_MULTIPLE.
namespace headrace::flow {

// Collective. An engine whose runs spread their tiles over the ranks, with the results that one process would get from
// the same budgets. The options are this rank's. By default the ranks of a node take its GPUs in turn, and share its
// memory.
//
// Every rank writes the same expressions, over the same files and over memory that holds the same, and asks for the
// same results in the same order, from one thread at a time. A file is written once, by all of them; memory is filled
// on each. A failure on one rank is thrown on all, with Errc::peer_failed where the cause was another's, and the engine
// can be used again. An engine may be dropped at any time.
HEADRACE_API Engine spread_over(MPI_Comm communicator, const EngineOptions& options = {});

}  // namespace headrace::flow
