#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/file.hpp"
#include "base/threads.hpp"
#include "headrace/device.hpp"

namespace headrace::transfer {

struct Extent {
  std::shared_ptr<const PosixFile> file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

class Job;
class Ring;

// A read that has been queued.
class Read {
 public:
  // Waits until the bytes are in place, and gives each extent's failure, if it had one. The other extents are whole.
  // Throws where the device failed.
  [[nodiscard]] std::vector<std::optional<Error>> wait() const;

 private:
  friend class Reader;
  std::shared_ptr<Job> job_;
  Event done_;
};

// Reads files into device memory as commands of one stream. Where the device shares the host's memory they go straight
// there; otherwise threads fill a ring of pinned slots while one kernel for each read drains it. Those threads never
// call the device, so nothing that the program does to it can keep them from releasing the stream.
class Reader {
 public:
  explicit Reader(Stream stream);
  // Waits for the stream.
  ~Reader();

  // Lays the extents end to end in `into`, whose size is their sum, after the work already queued on the stream. The
  // files may be read earlier than that. Keep `into` allocated until the read ends. One thread at a time may call.
  [[nodiscard]] Read read_async(std::vector<Extent> extents, Span into);

 private:
  Stream stream_;
  std::unique_ptr<Ring> ring_;
  ThreadPool threads_;
};

}  // namespace headrace::transfer
