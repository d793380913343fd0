#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "headrace/device.hpp"
#include "headrace/export.hpp"

// Transfers are commands of a stream. Each starts when the work queued before it has ended, later work waits for it,
// and the call returns at once. Keep its spans allocated until it ends. Any thread may call.
//
// A call throws only for what is wrong with its arguments or the device. Any other failure ends that one command, lets
// the stream go on, and is thrown by the command's handle.
namespace headrace {

namespace transfer {
class DiskFile;
struct Receipt;
}  // namespace transfer

// Later releases may add routes at the end.
enum class Route {
  automatic,  // Whichever has been fastest on this machine at this size.
  pinned,     // One copy, through pinned memory as large as the transfer.
  mapped,     // No copy: the file or MPI call uses the buffer itself. The host cannot map CUDA memory.
  pipelined,  // Pieces pass through a small ring of pinned memory, so that the copies overlap the file or MPI calls.
  ipc,        // From GPU to GPU within a node. It is taken wherever it can be, unless another route is forced.
};

// The enumerator's spelling, such as "pinned".
HEADRACE_API std::string_view to_string(Route route);

// A choice made here is followed, or the call fails. What is left open is taken from HEADRACE_ROUTE and HEADRACE_PIECE,
// or else measured.
struct TransferOptions {
  Route route = Route::automatic;
  // What one file or MPI call moves: a power of two from 4 KiB to 16 MiB. Small pieces overlap sooner, and large ones
  // cost fewer calls.
  std::uint64_t piece_bytes = 0;
};

struct ReceivedMessage {
  int source = 0;
  int tag = 0;
  std::uint64_t bytes = 0;
};

struct TransferReport {
  std::uint64_t bytes = 0;  // Read, written, sent and received.
  // How they went; for an exchange, how its largest message did.
  Route route = Route::automatic;
  std::uint64_t piece_bytes = 0;
  bool direct_io = false;
  std::vector<ReceivedMessage> received;  // One for each receive, in the order of the call.
};

// A transfer that has been queued. It goes on if every copy of the handle is dropped; a failure that no handle has
// thrown is then written to standard error.
class HEADRACE_API Transfer {
 public:
  // One that has already ended.
  Transfer() = default;
  explicit Transfer(std::shared_ptr<transfer::Receipt> receipt) : receipt_(std::move(receipt)) {}

  // Both throw the transfer's failure, once it has ended.
  [[nodiscard]] bool done() const;
  TransferReport wait() const;

 private:
  std::shared_ptr<transfer::Receipt> receipt_;
};

enum class FileMode {
  read,
  write,   // Creates or empties the file. It can be read too.
  update,  // Creates the file, or keeps what it holds.
};

struct FileOptions {
  // Pass by the page cache: a fast disk gives more, and a file that is cached gives far less. Any offset and size will
  // do, and where the file system refuses, the cache is used after all.
  bool direct_io = false;
};

// A file that can be read and written at any offset. Copies and pending transfers share it, and the last closes it.
class HEADRACE_API File {
 public:
  File() = default;
  static File open(const std::filesystem::path& path, FileMode mode = FileMode::read, const FileOptions& options = {});
  // The caller keeps `descriptor`, and may close it at once. Its position is neither used nor moved.
  static File from_descriptor(int descriptor, const FileOptions& options = {});

  [[nodiscard]] std::uint64_t size() const;
  // Makes the writes that have ended durable.
  void sync() const;
  // Lets go of the file. Transfers queued through this handle before still run, and those queued after fail.
  void close() { file_.reset(); }

  // For the library's own layers; the type is not public.
  [[nodiscard]] const std::shared_ptr<transfer::DiskFile>& disk_file() const { return file_; }

 private:
  std::shared_ptr<transfer::DiskFile> file_;
};

// Fills `into`, or fails with Errc::truncated. After a failure its bytes mean nothing.
[[nodiscard]] HEADRACE_API Transfer read_async(const File& from, std::uint64_t offset, Span into, const Stream& stream,
                                               const TransferOptions& options = {});
[[nodiscard]] HEADRACE_API Transfer write_async(const File& to, std::uint64_t offset, ConstSpan from,
                                                const Stream& stream, const TransferOptions& options = {});

// Rows of equal length at equal distances, such as a column of a matrix. They travel end to end.
template <class Byte>
class BasicPitchedSpan {
 public:
  BasicPitchedSpan() = default;

  // Any span is one row.
  template <class Other, class = std::enable_if_t<std::is_convertible_v<Other*, Byte*>>>
  BasicPitchedSpan(BasicSpan<Other> span) : extent_(span), row_bytes_(span.size()), rows_(1), pitch_(span.size()) {}

  // The first row starts where `within` does, and each further one `pitch` bytes later.
  BasicPitchedSpan(BasicSpan<Byte> within, std::uint64_t row_bytes, std::uint64_t rows, std::uint64_t pitch)
      : extent_(within.subspan(0, 0)), row_bytes_(row_bytes), rows_(rows), pitch_(pitch) {
    if (row_bytes == 0 || rows == 0) return;
    if (pitch < row_bytes) throw Error(Errc::invalid_argument, "pitched span: the rows overlap");
    if (row_bytes > within.size() || rows - 1 > (within.size() - row_bytes) / pitch) {
      throw Error(Errc::invalid_argument, "pitched span: rows outside the span");
    }
    extent_ = within.subspan(0, (rows - 1) * pitch + row_bytes);
  }

  // A PitchedSpan converts to a ConstPitchedSpan.
  template <class Other, class = std::enable_if_t<std::is_same_v<const Other, Byte>>>
  BasicPitchedSpan(const BasicPitchedSpan<Other>& other)
      : BasicPitchedSpan(other.extent(), other.row_bytes(), other.rows(), other.pitch()) {}

  // From the first byte of the first row to the last of the last.
  [[nodiscard]] BasicSpan<Byte> extent() const { return extent_; }
  [[nodiscard]] std::uint64_t row_bytes() const { return row_bytes_; }
  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t pitch() const { return pitch_; }
  [[nodiscard]] std::uint64_t size() const { return row_bytes_ * rows_; }

 private:
  BasicSpan<Byte> extent_;
  std::uint64_t row_bytes_ = 0;
  std::uint64_t rows_ = 0;
  std::uint64_t pitch_ = 0;
};

using PitchedSpan = BasicPitchedSpan<std::byte>;
using ConstPitchedSpan = BasicPitchedSpan<const std::byte>;

// What Route::automatic has settled on for transfers of more than half of `size_bytes`, up to all of it.
struct TunedChoice {
  std::string device;     // For people.
  std::string operation;  // "read", "write", "send" or "receive".
  std::uint64_t size_bytes = 0;
  Route route = Route::automatic;
  std::uint64_t piece_bytes = 0;
  std::uint64_t bytes_per_second = 0;
};

// What this user's programs have measured and remembered.
HEADRACE_API std::vector<TunedChoice> list_tuning();

}  // namespace headrace
