#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "base/file.hpp"
#include "base/progress.hpp"
#include "kernels/moves.hpp"
#include "store/chunks/chunk_reader.hpp"
#include "store/chunks/chunk_writer.hpp"
#include "store/tree/chunk_list.hpp"
#include "store/typed/base_cache.hpp"
#include "store/typed/lanes.hpp"

namespace headrace::store {

// A range of the bytes of a list.
struct Counterpart {
  Ref list;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// The row-major bytes of one array or shard.
struct TypedRun {
  std::uint64_t size = 0;
  std::uint32_t width = 1;
  // The same numbers in an earlier snapshot.
  Counterpart counterpart = {};

  // Filled in by the writer.
  std::vector<Digest> hashes = {};
  std::optional<Error> failure = {};  // To read its file. The hashes then mean nothing.

  // As a list's members.
  void add_to(ListBuilder& list) const;
};

struct FilePlace {
  const PosixFile* file;
  std::uint64_t offset;
};

// Where to find some of a run, from a chunk's start on: the caller's memory, a packed copy that nobody changes in
// device or pinned memory, or the place of those bytes in a file.
struct Stretch {
  std::size_t run;
  std::uint64_t first;
  std::uint64_t size;
  std::variant<const kernels::View*, ConstSpan, FilePlace> source;
};

struct TypedCounts {
  std::uint64_t new_bytes = 0;
  std::uint64_t link_bytes = 0;
};

struct TypedWriter {
  // Hashes every chunk, and gives the new ones to `writer`: each as a delta on its counterpart's base where that pays,
  // and only after it has been decoded again. The stretches cover the runs. `views_read` is called once no view is
  // needed any more, so put those first.
  TypedCounts write(std::span<TypedRun> runs, std::span<const Stretch> stretches,
                    const std::function<void()>& views_read = {}) const;

  Lanes& lanes;
  ChunkReader& reader;
  ChunkWriter& writer;
  BaseCache& cache;
  ProgressMeter& meter;
};

}  // namespace headrace::store
