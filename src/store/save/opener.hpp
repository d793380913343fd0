#pragma once

#include <chrono>
#include <deque>
#include <span>

#include "base/threads.hpp"
#include "store/input/batch_reader.hpp"
#include "store/save/node.hpp"

namespace headrace::store {

// Opens files, many at a time, and gives the runs between their holes as inputs whose id is the file's place in the
// list. A file that cannot be opened gives none and is left unsaved; any other gives at least one.
//
// Change times move in ticks, so an edit could hide within the tick of the one before. Hence no file is read until a
// tick after its change time was seen; any edit from then on must alter it. This needs no clock to agree with another.
class Opener {
 public:
  struct OpenFile {
    std::size_t id = 0;
    std::shared_ptr<PosixFile> file;
    std::uint64_t position = 0;
  };

  // The files were examined no later than `examined`.
  Opener(std::span<Node* const> files, std::chrono::steady_clock::time_point examined, ThreadPool& workers)
      : files_(files), examined_(examined), workers_(workers) {}

  // Passes over the files that hold arrays, and marks them so.
  std::optional<Input> next();
  // In place of that: all the files, whatever they hold.
  std::deque<OpenFile> open_all();

 private:
  void open_more();

  const std::span<Node* const> files_;
  std::chrono::steady_clock::time_point examined_;
  ThreadPool& workers_;
  std::size_t opened_ = 0;
  std::deque<OpenFile> ready_;
};

// After reading: leaves the file unsaved if it has changed, and takes its stamp away if that cannot be relied on.
void confirm_unchanged(Node& node, const PosixFile& file);

}  // namespace headrace::store
