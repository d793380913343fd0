#include "kernels/moves.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/sizes.hpp"
#include "device/host/host.hpp"
#include "device/scratch.hpp"

namespace headrace::kernels {
namespace {

// The copy engine is a little faster over the link than a kernel, but costs a call for each copy.
constexpr std::uint64_t kLeastForCopyEngine = 512 * kKiB;
constexpr std::uint64_t kHostSegment = 256 * kKiB;

bool is_plain(const Move& move) { return move.view->dimensions().size() == 1; }

// The two sides of a plain move: the view's bytes, then the packed ones.
std::pair<Span, Span> sides_of(const Move& move) {
  const Dimension& bytes = move.view->dimensions()[0];
  const std::uint64_t begin = std::max(bytes.begin, move.first);
  const std::uint64_t end = std::min(bytes.end, move.first + move.packed.size());
  if (begin >= end) return {};
  return {Span(move.view->corner() + (begin - bytes.begin), end - begin, move.view->memory()),
          move.packed.subspan(begin - move.first, end - begin)};
}

Segment whole_segment(const Move& move) {
  const auto bits_of = [](const std::byte* address) { return reinterpret_cast<std::uintptr_t>(address); };
  const auto unit_of = [](std::uint64_t bits) { return static_cast<std::uint16_t>(1 << std::countr_zero(bits | 16)); };
  if (is_plain(move)) {
    const auto [strided, packed] = sides_of(move);
    return {strided.data(), packed.data(), nullptr, 0, 0, 0, unit_of(bits_of(strided.data()) | bits_of(packed.data()))};
  }
  const std::span<const Dimension> dimensions = move.view->dimensions();
  std::uint64_t bits = bits_of(move.view->corner()) | bits_of(move.packed.data()) | move.first | move.packed.size() |
                       dimensions[0].length | dimensions[0].begin | dimensions[0].end;
  for (const Dimension& outer : dimensions.subspan(1)) bits |= outer.stride;
  return {move.view->corner(),
          move.packed.data(),
          dimensions.data(),
          move.first,
          0,
          static_cast<std::uint16_t>(dimensions.size()),
          unit_of(bits)};
}

void add_segments(const Move& move, std::uint64_t most, std::vector<Segment>& segments) {
  Segment segment = whole_segment(move);
  for (std::uint64_t left = is_plain(move) ? sides_of(move).first.size() : move.packed.size(); left > 0;) {
    segment.size = static_cast<std::uint32_t>(std::min(left, most));
    segments.push_back(segment);
    left -= segment.size;
    segment.packed += segment.size;
    segment.first += segment.size;
    if (segment.rank == 0) segment.corner += segment.size;
  }
}

void copy_run(std::byte* strided, std::byte* packed, std::size_t size, Direction direction) {
  const auto [to, from] = direction == Direction::pack ? std::pair(packed, strided) : std::pair(strided, packed);
  // Single elements are too short for a call.
  if (size == 2) {
    std::memcpy(to, from, 2);
  } else if (size == 4) {
    std::memcpy(to, from, 4);
  } else if (size == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, size);
  }
}

void run_on_host(const Segment& segment, Direction direction) {
  if (segment.rank == 0) return copy_run(segment.corner, segment.packed, segment.size, direction);
  const Dimension& bytes = segment.dimensions[0];
  const Dimension& rows = segment.dimensions[1];
  const std::uint64_t end = segment.first + segment.size;
  const std::uint64_t end_row = divide_up(end, bytes.length);
  const std::uint64_t first_row = segment.first / bytes.length;
  // A sheet is all the rows at one position of the outer dimensions.
  for (std::uint64_t sheet = first_row / rows.length; sheet * rows.length < end_row; ++sheet) {
    std::int64_t offset = 0;
    bool inside = true;
    for (std::uint64_t index = sheet, d = 2; d < segment.rank && inside; index /= segment.dimensions[d++].length) {
      const Dimension& outer = segment.dimensions[d];
      inside = index % outer.length >= outer.begin && index % outer.length < outer.end;
      if (inside) offset += static_cast<std::int64_t>(index % outer.length - outer.begin) * outer.stride;
    }
    if (!inside) continue;
    const std::uint64_t top = sheet * rows.length + rows.begin;
    for (std::uint64_t row = std::max(top, first_row); row < std::min(sheet * rows.length + rows.end, end_row); ++row) {
      const std::uint64_t start = row * bytes.length + bytes.begin;
      const std::uint64_t from = std::max(start, segment.first);
      const std::uint64_t to = std::min(row * bytes.length + bytes.end, end);
      if (from >= to) continue;
      copy_run(segment.corner + (offset + static_cast<std::int64_t>(row - top) * rows.stride) + (from - start),
               segment.packed + (from - segment.first), to - from, direction);
    }
  }
}

struct Table {
  device::Pinned<Segment> segments;
  device::Pinned<Dimension> dimensions;
};

}  // namespace

View::View(std::byte* corner, Memory memory, std::uint64_t element_size, std::span<const Dimension> outermost_first)
    : corner_(corner), memory_(memory), dimensions_{{element_size, 0, element_size, 1}} {
  for (std::size_t d = outermost_first.size(); d-- > 0;) {
    const Dimension& outer = outermost_first[d];
    Dimension& inner = dimensions_.back();
    const bool whole = inner.begin == 0 && inner.end == inner.length;
    if (outer.end - outer.begin == 1 ||
        (whole && outer.stride == inner.stride * static_cast<std::int64_t>(inner.length))) {
      inner = {outer.length * inner.length, outer.begin * inner.length + inner.begin,
               (outer.end - 1) * inner.length + inner.end, inner.stride};
    } else {
      dimensions_.push_back(outer);
    }
  }
}

bool View::touches(std::uint64_t first, std::uint64_t size) const {
  // How many bytes of the box lie before a position.
  const auto before = [&](std::uint64_t position) {
    std::uint64_t count = 0;
    std::uint64_t volume = 1;
    for (const Dimension& dimension : dimensions_) {
      const bool outermost = &dimension == &dimensions_.back();
      const std::uint64_t index = outermost ? position : position % dimension.length;
      position /= dimension.length;
      if (index < dimension.begin || index >= dimension.end) count = 0;
      count += (std::clamp(index, dimension.begin, dimension.end) - dimension.begin) * volume;
      volume *= dimension.end - dimension.begin;
    }
    return count;
  };
  return before(first + size) > before(first);
}

std::shared_ptr<const void> move_on_device(std::span<const Move> moves, Direction direction, const Stream& stream) {
  const bool cuda = stream.device().backend().kind() == device::Kind::cuda;
  std::uint64_t total = 0;
  std::size_t dimension_count = 0;
  for (const Move& move : moves) {
    total += move.packed.size();
    dimension_count += move.view->dimensions().size();
  }
  // Enough segments to fill a GPU, but few enough to list quickly.
  const std::uint64_t most = cuda ? std::clamp(std::bit_floor(total / 1024), 16 * kKiB, 512 * kKiB) : kHostSegment;

  const auto table = std::make_shared<Table>();
  table->dimensions = {stream.device(), dimension_count};
  Dimension* next_dimension = table->dimensions.data();
  std::vector<Segment> segments;
  segments.reserve(total / most + moves.size());
  std::vector<Memory> packed_memory;
  for (const Move& move : moves) {
    if (is_plain(move) && move.packed.memory() == Memory::host && move.packed.size() >= kLeastForCopyEngine) {
      const auto [strided, packed] = sides_of(move);
      direction == Direction::pack ? stream.copy(packed, strided) : stream.copy(strided, packed);
      continue;
    }
    const std::size_t before = segments.size();
    add_segments(move, most, segments);
    for (std::size_t i = before; i < segments.size(); ++i) segments[i].dimensions = next_dimension;
    next_dimension = std::copy(move.view->dimensions().begin(), move.view->dimensions().end(), next_dimension);
    if (!cuda) packed_memory.resize(segments.size(), move.packed.memory());
  }
  if (segments.empty()) return nullptr;

  if (cuda) {
    table->segments = {stream.device(), segments.size()};
    std::copy(segments.begin(), segments.end(), table->segments.data());
    move_with_cuda({table->segments.data(), segments.size()}, direction, stream);
    return table;
  }
  device::launch(stream, [direction, segments = std::move(segments),
                          packed_memory = std::move(packed_memory)](device::HostBackend& host) {
    host.workers().parallel_for(segments.size(), [&](std::size_t i) {
      Segment segment = segments[i];
      segment.corner = host.address({segment.corner, segment.rank == 0 ? segment.size : 1, Memory::device});
      segment.packed = host.address({segment.packed, segment.size, packed_memory[i]});
      run_on_host(segment, direction);
    });
  });
  return table;
}

void move_on_host(std::span<const Move> moves, Direction direction, const Device& device) {
  std::vector<Segment> segments;
  std::uint64_t total = 0;
  for (const Move& move : moves) {
    add_segments(move, kHostSegment, segments);
    total += move.packed.size();
  }
  const std::size_t tasks = std::min<std::uint64_t>(segments.size(), divide_up(total, kHostSegment));
  device.backend().workers().parallel_for(tasks, [&](std::size_t task) {
    for (std::size_t i = task * segments.size() / tasks; i < (task + 1) * segments.size() / tasks; ++i) {
      run_on_host(segments[i], direction);
    }
  });
}

}  // namespace headrace::kernels
