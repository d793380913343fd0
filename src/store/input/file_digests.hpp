#pragma once

#include "base/progress.hpp"
#include "base/threads.hpp"
#include "headrace/files.hpp"

namespace headrace::store {

// Standard digests of regular files. Each is serial, so the workers take a whole file each. Reports them in order, on
// the calling thread.
void digest_side_by_side(std::span<const std::filesystem::path> paths, DigestKind kind, ThreadPool& workers,
                         ProgressMeter& meter, const std::function<void(FileHash)>& report);

}  // namespace headrace::store
