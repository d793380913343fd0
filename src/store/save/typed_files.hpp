#pragma once

#include "formats/formats.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/save/contents.hpp"

// Files that hold arrays are cut at the arrays' edges, so that those share chunks and make deltas as state does.
namespace headrace::store {

// Those worth chunks of their own. None unless they are most of the file, it has no holes, and it can be read.
std::vector<formats::TypedRange> typed_ranges_of(const PosixFile& file, std::uint64_t size);

// As save_contents, with deltas on the files below `parent`.
ContentCounts save_typed_files(std::span<Node* const> files, const Ref& parent, const Device& device,
                               ChunkReader& reader, ChunkWriter& writer, ProgressMeter& meter);

}  // namespace headrace::store
