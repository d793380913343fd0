#include <sys/uio.h>

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "flow/ends/endpoint.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace::flow {
namespace {

using transfer::Operation;

template <class Word>
void swap_bytes(std::span<std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    const auto swapped = static_cast<Word>(__builtin_bswap64(load<Word>(&bytes[at])) >> (64 - 8 * sizeof(Word)));
    std::memcpy(&bytes[at], &swapped, sizeof swapped);
  }
}

// A box of an array in a file, as the run of bytes that its tile is.
class BoxEnd final : public transfer::FileEnd {
 public:
  BoxEnd(const FileArray& array, const Box& box, Operation operation)
      : file_(array.file),
        layout_(array.layout),
        in_parallel_(operation == Operation::read || array.is_memory),
        process_(array.process),
        box_(box),
        operation_(operation),
        run_(std::uint64_t{box.size[2]} * layout_.element_size) {
    for (std::size_t axis = 2; axis > 0 && box.size[axis] == layout_.extent[axis]; --axis) run_ *= box.size[axis - 1];
  }

  Layout begin() override { return in_parallel_ ? Layout{UINT_MAX} : Layout{.takes_turns = true}; }
  [[nodiscard]] std::string place() const override { return file_->path(); }

  std::size_t move(std::uint64_t offset, std::span<std::byte> piece) override {
    for (std::span<std::byte> left = piece; !left.empty();) {
      const std::span<std::byte> part = left.first(std::min<std::uint64_t>(left.size(), run_ - offset % run_));
      if (const std::uint64_t at = in_file(offset); !move_by_id(at, part)) {
        operation_ == Operation::read ? file_->read_at(at, part) : file_->write_at(at, part);
      }
      offset += part.size();
      left = left.subspan(part.size());
    }
    if (layout_.swapped_width == 2) swap_bytes<std::uint16_t>(piece);
    if (layout_.swapped_width == 4) swap_bytes<std::uint32_t>(piece);
    if (layout_.swapped_width == 8) swap_bytes<std::uint64_t>(piece);
    return piece.size();
  }

 private:
  // An id can pass to another process, but the file cannot. So that is asked first whether its process is still there.
  [[nodiscard]] bool move_by_id(std::uint64_t address, std::span<std::byte> part) const {
    std::byte probe{};
    if (process_ == 0 || part.size() < 4 * kKiB || file_->read_up_to(address, {&probe, 1}) != 1) return false;
    const iovec here{part.data(), part.size()};
    const iovec there{reinterpret_cast<void*>(address), part.size()};  // NOLINT(performance-no-int-to-ptr)
    const auto copy = operation_ == Operation::read ? ::process_vm_readv : ::process_vm_writev;
    return copy(process_, &here, 1, &there, 1, 0) == static_cast<ssize_t>(part.size());
  }

  [[nodiscard]] std::uint64_t in_file(std::uint64_t offset) const {
    const std::uint64_t row_bytes = std::uint64_t{box_.size[2]} * layout_.element_size;
    const std::uint64_t row = offset / row_bytes;
    const std::uint64_t line =
        (box_.start[0] + row / box_.size[1]) * layout_.extent[1] + box_.start[1] + row % box_.size[1];
    return layout_.offset + (line * layout_.extent[2] + box_.start[2]) * layout_.element_size + offset % row_bytes;
  }

  const std::shared_ptr<const PosixFile> file_;
  const FileLayout layout_;
  const bool in_parallel_;
  const pid_t process_;
  const Box box_;
  const Operation operation_;
  std::uint64_t run_;  // Bytes that follow each other in the file too.
};

class FileEndpoint final : public Endpoint {
 public:
  explicit FileEndpoint(FileArray array) : array_(std::move(array)) {}

  [[nodiscard]] const FileArray* file() const override { return &array_; }
  [[nodiscard]] Access access() const override { return Access::file; }
  void read(const Box& box, Span tile, const Stream& stream) const override {
    move(box, tile, stream, Operation::read);
  }
  void write(const Box& box, ConstSpan tile, const Stream& stream) const override {
    move(box, tile, stream, Operation::write);
  }

  void check_unchanged() const override {
    if (array_.is_memory) return;
    const FileVersion now = FileVersion::of(array_.file->status());
    const std::string& path = array_.file->path();
    if (now.size < array_.opened.size) {
      fail(Errc::truncated, "read {}: it has shrunk from {} to {} bytes since it was opened", path, array_.opened.size,
           now.size);
    }
    if (now != array_.opened)
      fail(Errc::io, "read {}: it has been written to since it was opened; open it again", path);
  }

 private:
  void move(const Box& box, ConstSpan tile, const Stream& stream, Operation operation) const {
    // A few pieces for each thread, so that they end together.
    const std::uint64_t piece = std::bit_floor(tile.size() / (4 * stream.device().backend().workers().size()));
    const TransferOptions options{Route::mapped, std::clamp(piece, 128 * kKiB, 4 * kMiB)};
    transfer::Dispatcher::of(stream)
        .submit_file(stream, {operation, tile}, options, std::make_shared<BoxEnd>(array_, box, operation))
        .wait();
  }

  const FileArray array_;
};

}  // namespace

std::shared_ptr<Endpoint> make_file_endpoint(FileArray array) {
  return std::make_shared<FileEndpoint>(std::move(array));
}

}  // namespace headrace::flow
