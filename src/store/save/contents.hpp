#pragma once

#include <chrono>
#include <span>

#include "base/progress.hpp"
#include "store/chunks/chunk_writer.hpp"
#include "store/save/node.hpp"

namespace headrace::store {

struct ContentCounts {
  std::uint64_t read_bytes = 0;
  std::uint64_t new_bytes = 0;
};

// Reads the files through `device`, gives their new chunks to `writer`, and fills in each one's content or leaves it
// unsaved. Only new chunks come back from the device. Files that hold arrays are left unread, for save_typed_files.
ContentCounts save_contents(std::span<Node* const> files, std::chrono::steady_clock::time_point examined,
                            const Device& device, ChunkWriter& writer, ProgressMeter& meter);

std::uint64_t total_size(std::span<Node* const> files);

}  // namespace headrace::store
