#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/sizes.hpp"
#include "flow/kernels/numbers.hpp"

// The kernels whose addresses come from data. Each stays within its operands whatever those hold.
namespace headrace::flow {

// An unsigned number that sorts as NumPy sorts the key: -0 with 0, and every NaN alike and last. It has 32 bits unless
// the key has more.
template <class T>
HEADRACE_INLINE std::uint64_t ordinal_of(T key) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  const auto number = widen(key);
  if constexpr (std::is_floating_point_v<decltype(number)>) {
    const auto bits = std::bit_cast<Bits>(number);
    return is_nan(number) ? ~Bits{0} : number < 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<Bits>(number) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

struct Keys {
  [[nodiscard]] HEADRACE_INLINE std::uint64_t ordinal(std::size_t at) const {
    std::uint64_t found = 0;
    visit_type(type, [&](auto stored) { found = ordinal_of(static_cast<const decltype(stored)*>(data)[at]); });
    return found;
  }

  const void* data;
  DType type;
  std::uint32_t count;
};

// What CUB needs for its own counters.
constexpr std::uint64_t counter_bytes(std::uint64_t count) { return round_up(count + 32 * kKiB, 256); }

// The positions of the keys in the order of a stable sort, from rank `skip` on.
struct Ordering {
  [[nodiscard]] static constexpr std::uint32_t ordinal_size(std::uint32_t key_size) { return key_size == 8 ? 8 : 4; }
  // Two arrays of ordinals and two of positions, each this long, and then the counters.
  [[nodiscard]] static constexpr std::uint64_t padded(std::uint64_t count) { return round_up(count, 64); }
  [[nodiscard]] static constexpr std::uint64_t scratch_bytes(std::uint64_t count, std::uint32_t key_size) {
    return 2 * padded(count) * (ordinal_size(key_size) + 4) + counter_bytes(count);
  }

  Keys keys;
  std::uint32_t skip;
  std::uint32_t count;
  std::uint32_t* output;
  void* scratch;
};

// output[i] = source[indices[i] - first]. Where the source has no such element, 0 if it `clears`, and else no change.
struct Taking {
  template <class T>
  HEADRACE_INLINE void take(std::size_t at) const {
    const std::uint64_t index =
        (wide ? static_cast<const std::uint64_t*>(indices)[at] : static_cast<const std::uint32_t*>(indices)[at]) -
        first;
    if (index < source_count) {
      static_cast<T*>(output)[at] = static_cast<const T*>(source)[index];
    } else if (clears) {
      static_cast<T*>(output)[at] = T{};
    }
  }

  const void* source;
  std::uint32_t source_count;
  std::uint32_t element_size;
  const void* indices;
  void* output;
  std::uint32_t count;
  bool wide = false;  // The indices have 64 bits, not 32.
  bool clears = true;
  std::uint64_t first = 0;
};

// The positions at which a mask is set. After the last of them, up to `length`, the output is UINT32_MAX.
struct Finding {
  [[nodiscard]] static constexpr std::uint64_t output_bytes(std::uint64_t length) { return round_up(4 * length, 256); }

  const std::uint8_t* mask;
  std::uint32_t length;
  std::uint32_t* output;
  void* counters;
};

// Sets the mask at the first key, and at each that differs from the one before.
struct Marking {
  HEADRACE_INLINE void mark(std::size_t at) const {
    mask[at] = at == 0 || keys.ordinal(at) != keys.ordinal(at - 1) ? 1 : 0;
  }

  Keys keys;
  std::uint8_t* mask;
};

// Counts the sorted keys that come before each needle. The count is added to the output, or else to `start`.
struct Searching {
  HEADRACE_INLINE void search(std::size_t at) const {
    const std::uint64_t needle = needles.ordinal(at);
    std::uint32_t low = 0;
    for (std::uint32_t high = sorted.count; low < high;) {
      const std::uint32_t middle = (low + high) / 2;
      const std::uint64_t key = sorted.ordinal(middle);
      if (key < needle || (with_equals && key == needle)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    output[at] = (adds ? output[at] : start) + low;
  }

  Keys sorted;
  Keys needles;
  bool with_equals;
  bool adds;
  std::uint64_t start;
  std::uint64_t* output;
};

struct Counting {
  std::uint64_t first;
  std::uint32_t count;
  std::uint64_t* output;
};

struct Stretch {
  std::uint32_t first;
  std::uint32_t end;
};

// A GPU folds a long stretch from the totals of aligned groups of terms, of groups of those, and of those again.
struct Pyramid {
  static constexpr std::uint32_t kLevels = 3;
  static constexpr std::uint32_t kFan = 32;

  // So that the totals for all the columns take about as much memory as the terms of one.
  [[nodiscard]] static constexpr std::uint32_t first_fan(std::uint32_t width) { return width > kFan ? width : kFan; }
  [[nodiscard]] static constexpr std::uint64_t bytes(std::uint64_t terms, std::uint32_t width) {
    const std::uint64_t groups = terms / first_fan(width);
    return 8 * width * (groups + groups / kFan + groups / kFan / kFan);
  }
};

// Folds the values from each start up to the next.
struct Grouping {
  [[nodiscard]] constexpr Stretch stretch(std::uint32_t group) const {
    const std::uint32_t end = group + 1 < count ? std::min(starts[group + 1], length) : length;
    return {std::min(starts[group], end), end};
  }

  const void* values;
  std::uint32_t length;
  DType type;  // Of 64 bits.
  Fold fold;
  const std::uint32_t* starts;
  std::uint32_t count;
  void* output;
  void* pyramid;
};

// Some rows of one part of a sparse matrix, times the rows of a dense one that lie in a few of its tiles. Entries whose
// columns are not among those count for nothing. Each row is summed in 64 bits.
struct SparseMultiplication {
  static constexpr std::uint32_t kMostTiles = 32;

  // With one column, a GPU first sets all the terms out.
  [[nodiscard]] static constexpr std::uint64_t scratch_bytes(std::uint64_t entries, std::uint32_t width) {
    return Pyramid::bytes(entries, width) + (width == 1 ? 8 * entries : 0);
  }

  // Of a row of the part, which may begin in an earlier one or end in a later one.
  [[nodiscard]] constexpr Stretch stretch(std::uint32_t row) const {
    if (entries == 0) return {0, 0};
    const std::uint32_t end = row + 1 < part_rows ? std::min(ends[row] - entries_before, entries) : entries;
    return {row == 0 ? 0 : std::min(ends[row - 1] - entries_before, end), end};
  }
  // The dense row that an entry multiplies, if it is here.
  template <class T>
  [[nodiscard]] HEADRACE_INLINE const T* factors(std::uint32_t entry) const {
    const std::uint32_t row = columns[entry] - first_dense_row;
    if (row >= dense_rows) return nullptr;
    const std::uint32_t tile = row / tile_rows;
    return static_cast<const T*>(tiles[tile]) + (row - tile * tile_rows) * width;
  }
  template <class T>
  [[nodiscard]] HEADRACE_INLINE Wide<T> term(std::uint32_t entry, T factor) const {
    return Wide<T>{factor} * (values != nullptr ? static_cast<const T*>(values)[entry] : T{1});
  }
  template <class T>
  HEADRACE_INLINE void store(std::size_t at, Wide<T> total) const {
    T& stored = static_cast<T*>(output)[at];
    stored = static_cast<T>(accumulate ? stored + total : total);
  }

  // The low 32 bits of where each row ends among all the entries, and of where the part begins.
  const std::uint32_t* ends;
  std::uint32_t entries_before;
  std::uint32_t part_rows;
  Stretch rows;
  const std::uint32_t* columns;
  const void* values;  // Null where all are 1.
  std::uint32_t entries;

  std::array<const void*, kMostTiles> tiles;
  std::uint32_t first_dense_row, dense_rows, tile_rows, width;
  DType type;  // float32, float64 or int64.
  bool accumulate;
  void* output;
  void* scratch;
};

// Integers are multiplied without their signs, which wraps.
template <class Visit>
void visit_factor_type(DType type, const Visit& visit) {
  if (type == DType::float32) return visit(float{});
  type == DType::float64 ? visit(double{}) : visit(std::uint64_t{});
}

template <class Visit>
void visit_wide_type(DType type, const Visit& visit) {
  if (type == DType::float64) return visit(double{});
  type == DType::int64 ? visit(std::int64_t{}) : visit(std::uint64_t{});
}

}  // namespace headrace::flow
