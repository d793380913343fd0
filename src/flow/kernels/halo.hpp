#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "flow/grid.hpp"
#include "flow/kernels/numbers.hpp"

// A stencil reads the inside of its tile where it lies. Only for the faces, which need the neighbours or the edge rule,
// is the input first gathered into scratch memory. So a kernel sees plain boxes, and no tile is copied.
namespace headrace::flow {

// The index that stands for `index` in an axis of this length, or -1 for the constant.
HEADRACE_INLINE std::int64_t fold_index(std::int64_t index, std::int64_t length, Edge edge) {
  if (index >= 0 && index < length) return index;
  if (edge == Edge::constant) return -1;
  if (edge == Edge::nearest || length == 1) return index < 0 ? 0 : length - 1;
  const std::int64_t period = edge == Edge::wrap ? length : edge == Edge::reflect ? 2 * length : 2 * length - 2;
  const std::int64_t phase = (index % period + period) % period;
  return phase < length ? phase : period - phase - (edge == Edge::reflect ? 1 : 0);
}

struct Gathering {
  // No tile but the last is shorter than the halo, so no more than this are near.
  static constexpr std::size_t kMostNear = 4;

  struct Axis {
    std::int64_t length;
    std::int64_t tile;
    std::array<std::int64_t, kMostNear> starts;  // Of the tiles that are near.
    std::uint32_t count;
  };

  // With its halo, so it may reach outside the array.
  struct Face {
    std::array<std::int64_t, kRank> start;
    Size size;
    void* output;
  };

  struct Found {
    const void* tile;  // Null for the constant.
    std::uint32_t element;
    std::uint32_t run;  // The elements from there on that follow each other in the array too.
  };

  [[nodiscard]] HEADRACE_INLINE Found find(const std::array<std::int64_t, kRank>& at) const {
    std::uint32_t tile = 0;
    Found found{nullptr, 0, 1};
    HEADRACE_UNROLL
    for (std::size_t a = 0; a < kRank; ++a) {
      const Axis& axis = axes[a];
      const std::int64_t index = fold_index(at[a], axis.length, edge);
      if (index < 0) return {nullptr, 0, 1};
      std::uint32_t near = 0;
      while (index < axis.starts[near] || index >= axis.starts[near] + axis.tile) ++near;
      const std::int64_t left = axis.length - axis.starts[near];
      const auto length = static_cast<std::uint32_t>(left < axis.tile ? left : axis.tile);
      const auto offset = static_cast<std::uint32_t>(index - axis.starts[near]);
      tile = tile * axis.count + near;
      found.element = found.element * length + offset;
      found.run = index == at[a] ? length - offset : 1;
    }
    found.tile = tiles[tile];
    return found;
  }

  std::array<Axis, kRank> axes;
  std::array<const void*, kMostNear * kMostNear * kMostNear> tiles;
  std::array<Face, 2 * kRank> faces;
  std::uint32_t face_count;
  std::uint32_t element_size;
  Edge edge;
  std::array<std::uint64_t, 2> constant;
};

// One tile of a stencil.
class Neighbourhood {
 public:
  Neighbourhood(const Grid& grid, const Size& at, const Size& halo, Edge edge, std::uint32_t element_size);

  // The numbers of the tiles that it reads.
  [[nodiscard]] std::vector<std::uint32_t> tiles() const;
  [[nodiscard]] std::uint64_t scratch_bytes() const;

  // `inputs` are those tiles.
  [[nodiscard]] Gathering gathering(std::span<std::byte* const> inputs, std::byte* scratch) const;
  [[nodiscard]] detail::Patches patches(const Gathering& gathered, std::byte* output, std::uint32_t output_size) const;

 private:
  struct Part {
    Size start;
    Size size;
  };

  [[nodiscard]] Size with_halo(const Size& size) const;
  [[nodiscard]] std::uint64_t bytes_of(const Part& face) const;

  const Grid& grid_;
  const Box box_;
  const Size halo_;
  const Edge edge_;
  const std::uint32_t element_size_;
  std::array<Gathering::Axis, kRank> axes_{};
  std::array<Part, 2 * kRank> faces_{};
  std::uint32_t face_count_ = 0;
  Part inside_;
};

}  // namespace headrace::flow
