#pragma once

#include <mpi.h>

#include "headrace/checkpoint.hpp"

// Link headrace::mpi.
namespace headrace {

// Collective: Checkpointer::save, where each rank gives some arrays or boxes of them, and all reach the same store. The
// values and the options are those of rank 0. The snapshot appears only when every rank has finished, and any number of
// ranks can load it. All ranks get the same report, or all throw: with Errc::peer_failed where the cause was another's.
HEADRACE_API CheckpointReport save_collectively(MPI_Comm communicator, const Checkpointer& checkpointer, State state,
                                                const Stream& stream, const SnapshotOptions& options = {});

}  // namespace headrace
