#include <algorithm>
#include <utility>

#include "device/backend.hpp"
#include "flow/ends/endpoint.hpp"
#include "kernels/moves.hpp"

namespace headrace::flow {
namespace {

class MemoryEndpoint final : public Endpoint {
 public:
  MemoryEndpoint(const MemoryLayout& layout, Access access, std::shared_ptr<const void> owner)
      : layout_(layout), access_(access), owner_(std::move(owner)) {}

  [[nodiscard]] Access access() const override { return access_; }
  [[nodiscard]] ConstSpan memory() const override { return layout_.memory; }

  void read(const Box& box, Span tile, const Stream& stream) const override {
    move(box, tile, stream, kernels::Direction::pack);
  }
  void write(const Box& box, ConstSpan tile, const Stream& stream) const override {
    move(box, writable(tile), stream, kernels::Direction::unpack);
  }

 private:
  static Span writable(ConstSpan span) { return {const_cast<std::byte*>(span.data()), span.size(), span.memory()}; }

  void move(const Box& box, Span tile, const Stream& stream, kernels::Direction direction) const {
    std::uint64_t first = layout_.first;
    for (std::size_t axis = 0; axis < kRank; ++axis) first += box.start[axis] * layout_.strides[axis];
    const Span corner = writable(layout_.memory).subspan(first);
    if (access_ == Access::direct)
      return queue_copies(box.size, corner, tile, stream, direction == kernels::Direction::pack);
    std::array<kernels::Dimension, kRank> dimensions{};
    for (std::size_t axis = 0; axis < kRank; ++axis)
      dimensions[axis] = {box.size[axis], 0, box.size[axis], layout_.strides[axis]};
    const kernels::View view(corner.data(), Memory::host, layout_.element_size, dimensions);
    const kernels::Move whole{&view, 0, tile};
    kernels::move_on_host({&whole, 1}, direction, stream.device());
  }

  // As few pitched copies as will do.
  void queue_copies(const Size& size, Span corner, Span tile, const Stream& stream, bool inward) const {
    struct Level {
      std::uint64_t count, outside_pitch, tile_pitch;
    };
    std::uint64_t row_bytes = std::uint64_t{size[2]} * layout_.element_size;
    Level rows{size[1], static_cast<std::uint64_t>(layout_.strides[1]), row_bytes};
    Level planes{size[0], static_cast<std::uint64_t>(layout_.strides[0]), row_bytes * size[1]};
    for (int level = 0; level < 2 && (rows.count == 1 || rows.outside_pitch == row_bytes); ++level) {
      row_bytes *= rows.count;
      rows = std::exchange(planes, {1, 0, 0});
    }
    if (planes.count > rows.count) std::swap(planes, rows);
    for (std::uint64_t plane = 0; plane < planes.count; ++plane) {
      const Span outside =
          corner.subspan(plane * planes.outside_pitch, (rows.count - 1) * rows.outside_pitch + row_bytes);
      const Span inside = tile.subspan(plane * planes.tile_pitch, (rows.count - 1) * rows.tile_pitch + row_bytes);
      if (rows.count == 1) {
        inward ? stream.copy(inside, outside) : stream.copy(outside, inside);
      } else if (inward) {
        stream.queue().copy_rows(inside, outside, {rows.count, row_bytes, rows.tile_pitch, rows.outside_pitch});
      } else {
        stream.queue().copy_rows(outside, inside, {rows.count, row_bytes, rows.outside_pitch, rows.tile_pitch});
      }
    }
  }

  const MemoryLayout layout_;
  const Access access_;
  const std::shared_ptr<const void> owner_;
};

}  // namespace

MemoryLayout MemoryLayout::packed(ConstSpan memory, const Extent& extent, std::uint32_t element_size) {
  MemoryLayout layout{.memory = memory, .element_size = element_size};
  for (std::size_t axis = 0; axis < kRank; ++axis) layout.strides[axis] = strides_of(extent)[axis] * element_size;
  return layout;
}

bool MemoryLayout::is_pitched(const Extent& extent) const {
  const auto row = static_cast<std::int64_t>(extent[2] * element_size);
  const std::int64_t plane = static_cast<std::int64_t>(extent[1] - 1) * strides[1] + row;
  return (extent[2] == 1 || strides[2] == element_size) && (extent[1] == 1 || strides[1] >= row) &&
         (extent[0] == 1 || strides[0] >= plane);
}

bool MemoryLayout::is_packed(const Extent& extent) const {
  const std::array<std::int64_t, kRank> tight = packed(memory, extent, element_size).strides;
  for (std::size_t axis = 0; axis < kRank; ++axis) {
    if (extent[axis] != 1 && strides[axis] != tight[axis]) return false;
  }
  return true;
}

std::shared_ptr<Endpoint> make_memory_endpoint(const MemoryLayout& layout, Access access,
                                               std::shared_ptr<const void> owner) {
  return std::make_shared<MemoryEndpoint>(layout, access, std::move(owner));
}

}  // namespace headrace::flow
