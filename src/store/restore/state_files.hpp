#pragma once

#include <functional>

#include "base/file.hpp"
#include "store/state/open_checkpoint.hpp"

namespace headrace::store {

// Writes a snapshot of state as files that other programs open: LABEL.safetensors, the values as LABEL.json, and each
// array of a type that safetensors lacks as LABEL.NAME.npy. `open_destination` is called once the request is found
// sound.
RestoreReport restore_state(OpenCheckpoint& checkpoint, const std::function<PosixFile()>& open_destination,
                            const RestoreOptions& options, const Device& device, ProgressMeter& meter);

}  // namespace headrace::store
