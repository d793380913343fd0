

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
      : file_(array.file), layout_(array.layout), box_(box), operation_(operation), run_(layout_.run_bytes(box)) {}

  Layout begin() override { return operation_ == Operation::read ? Layout{UINT_MAX} : Layout{.takes_turns = true}; }
  [[nodiscard]] std::string place() const override { return file_->path(); }

  std::size_t move(std::uint64_t offset, std::span<std::byte> piece) override {
    for (std::span<std::byte> left = piece; !left.empty();) {
      const std::span<std::byte> part = left.first(std::min<std::uint64_t>(left.size(), run_ - offset % run_));
      const std::uint64_t at = layout_.place_of(box_, offset);
      operation_ == Operation::read ? file_->read_at(at, part) : file_->write_at(at, part);
      offset += part.size();
      left = left.subspan(part.size());
    }
    if (layout_.swapped_width == 2) swap_bytes<std::uint16_t>(piece);
    if (layout_.swapped_width == 4) swap_bytes<std::uint32_t>(piece);
    if (layout_.swapped_width == 8) swap_bytes<std::uint64_t>(piece);
    return piece.size();
  }

 private:
  const std::shared_ptr<const PosixFile> file_;
  const FileLayout layout_;

  const Box box_;
  const Operation operation_;
  const std::uint64_t run_;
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
    const auto end = std::make_shared<BoxEnd>(array_, box, operation);
    if (tile.size() <= kSmallTile) return (void)end->move(0, {const_cast<std::byte*>(tile.data()), tile.size()});
    // A few pieces for each thread, so that they end together.
    const std::uint64_t piece = std::bit_floor(tile.size() / (4 * stream.device().backend().workers().size()));
    const TransferOptions options{Route::mapped, std::clamp(piece, 128 * kKiB, 4 * kMiB)};
    transfer::Dispatcher::of(stream).submit_file(stream, {operation, tile}, options, end).wait();
  }

  const FileArray array_;
};

}  // namespace

std::uint64_t FileLayout::run_bytes(const Box& box) const {
  std::uint64_t run = std::uint64_t{box.size[2]} * element_size;
  for (std::size_t axis = 2; axis > 0 && box.size[axis] == extent[axis]; --axis) run *= box.size[axis - 1];
  return run;
}

std::uint64_t FileLayout::place_of(const Box& box, std::uint64_t byte) const {
  const std::uint64_t row_bytes = std::uint64_t{box.size[2]} * element_size;
  const std::uint64_t row = byte / row_bytes;
  const std::uint64_t line = (box.start[0] + row / box.size[1]) * extent[1] + box.start[1] + row % box.size[1];
  return offset + (line * extent[2] + box.start[2]) * element_size + byte % row_bytes;
}

std::shared_ptr<Endpoint> make_file_endpoint(FileArray array) {
  return std::make_shared<FileEndpoint>(std::move(array));
}

}  // namespace headrace::flow
