#include "kernels/moves.hpp"

#include <algorithm>
#include <numeric>

#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {
namespace {

using kernels::Dimension;
using kernels::Direction;

// A box of an array, in memory that is transposed, padded and reversed at random.
struct Layout {
  explicit Layout(std::mt19937_64& random) : element(std::uint64_t{1} << random() % 5), dimensions(random() % 5) {
    const std::uint64_t longest = std::array{1, 100'000, 300, 40, 14}[dimensions.size()];
    for (Dimension& dimension : dimensions) {
      dimension.length = dimension.end = 1 + random_size(longest, random);
      if (random() % 3 == 0) dimension.begin = random() % dimension.length;
      if (random() % 3 == 0) dimension.end -= random() % (dimension.length - dimension.begin);
      packed_size *= dimension.length;
    }
    std::vector<std::size_t> order(dimensions.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (random() % 2 == 0) std::shuffle(order.begin(), order.end(), random);
    for (const std::size_t index : order) {
      Dimension& dimension = dimensions[index];
      const std::uint64_t extent = dimension.end - dimension.begin;
      dimension.stride = static_cast<std::int64_t>(memory_size);
      if (random() % 6 == 0) {
        corner += (extent - 1) * memory_size;
        dimension.stride = -dimension.stride;
      }
      memory_size *= extent + random() % 4 / 3;
    }
  }

  // Where a packed byte lies in the memory.
  [[nodiscard]] std::optional<std::uint64_t> place_of(std::uint64_t position) const {
    std::uint64_t place = corner + position % element;
    position /= element;
    for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); position /= dimension++->length) {
      const std::uint64_t index = position % dimension->length;
      if (index < dimension->begin || index >= dimension->end) return std::nullopt;
      place += (index - dimension->begin) * dimension->stride;
    }
    return place;
  }

  std::uint64_t element;
  std::vector<Dimension> dimensions;
  std::uint64_t packed_size = element;
  std::uint64_t memory_size = element;
  std::uint64_t corner = 0;
};

class Moves : public DeviceTest {};

TEST_P(Moves, EqualAByteAtATime) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 400; ++round) {
    const Layout layout(random);
    const std::uint64_t first = random() % 2 * (random() % layout.packed_size);
    const std::uint64_t size = layout.packed_size - first - random() % 2 * (random() % (layout.packed_size - first));
    const Direction direction = random() % 2 == 0 ? Direction::pack : Direction::unpack;
    Bytes memory = random_bytes(layout.memory_size, 1);
    Bytes packed = random_bytes(size, 2);
    const std::size_t skew = random() % 2 * (random() % 16);
    const Buffer device_memory = upload(memory, skew);
    const Buffer device_packed = upload(packed);

    Bytes expected_memory = memory;
    Bytes expected_packed = packed;
    bool touched = false;
    for (std::uint64_t i = 0; i < size; ++i) {
      const std::optional<std::uint64_t> place = layout.place_of(first + i);
      if (place)
        direction == Direction::pack ? expected_packed[i] = memory[*place] : expected_memory[*place] = packed[i];
      touched = touched || place;
    }

    const kernels::View view(device_memory.span().data() + skew + layout.corner, Memory::device, layout.element,
                             layout.dimensions);
    ASSERT_EQ(view.touches(first, size), touched) << "round " << round;
    const auto table = kernels::move_on_device({{{&view, first, device_packed.span()}}}, direction, stream());
    ASSERT_TRUE(download(device_memory.span().subspan(skew)) == expected_memory) << "round " << round;
    ASSERT_TRUE(download(device_packed.span()) == expected_packed) << "round " << round;

    const kernels::View host_view(memory.data() + layout.corner, Memory::host, layout.element, layout.dimensions);
    kernels::move_on_host({{{&host_view, first, {packed.data(), size, Memory::host}}}}, direction, device());
    ASSERT_TRUE(memory == expected_memory && packed == expected_packed) << "round " << round;
  }
}

HEADRACE_TEST_ON_EVERY_DEVICE(Moves);

}  // namespace
}  // namespace headrace::test
