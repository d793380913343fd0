#include "flow/kernels/halo.hpp"

#include <algorithm>
#include <bit>

namespace headrace::flow {

Neighbourhood::Neighbourhood(const Grid& grid, const Size& at, const Size& halo, Edge edge, std::uint32_t element_size)
    : grid_(grid), box_(grid.box(at)), halo_(halo), edge_(edge), element_size_(element_size), inside_{{}, box_.size} {
  for (std::size_t a = 0; a < kRank; ++a) {
    Gathering::Axis& axis = axes_[a];
    const auto first = static_cast<std::int64_t>(box_.start[a]);
    axis = {static_cast<std::int64_t>(grid.extent()[a]), static_cast<std::int64_t>(grid.tile()[a]), {first}, 1};
    for (std::int64_t step = 1; step <= halo[a] && grid.counts()[a] > 1; ++step) {
      for (const std::int64_t outside : {first - step, first + box_.size[a] - 1 + step}) {
        const std::int64_t index = fold_index(outside, axis.length, edge);
        const std::int64_t start = index / axis.tile * axis.tile;
        const auto end = axis.starts.begin() + axis.count;
        if (index >= 0 && std::find(axis.starts.begin(), end, start) == end) axis.starts.at(axis.count++) = start;
      }
    }
    std::sort(axis.starts.begin(), axis.starts.begin() + std::min<std::size_t>(axis.count, axis.starts.size()));

    if (halo[a] == 0 || volume(inside_.size) == 0) continue;
    if (inside_.size[a] <= 2 * std::uint64_t{halo[a]}) {
      faces_[face_count_++] = inside_;
      inside_.size[a] = 0;
      continue;
    }
    Part face = inside_;
    face.size[a] = halo[a];
    faces_[face_count_++] = face;
    face.start[a] = inside_.size[a] - halo[a];
    faces_[face_count_++] = face;
    inside_.start[a] = halo[a];
    inside_.size[a] -= 2 * halo[a];
  }
}

std::vector<std::uint32_t> Neighbourhood::tiles() const {
  std::vector<std::uint32_t> numbers;
  const auto position = [&](std::size_t a, std::uint32_t near) {
    return static_cast<std::uint32_t>(axes_[a].starts[near] / axes_[a].tile);
  };
  for (std::uint32_t z = 0; z < axes_[0].count; ++z) {
    for (std::uint32_t y = 0; y < axes_[1].count; ++y) {
      for (std::uint32_t x = 0; x < axes_[2].count; ++x)
        numbers.push_back(grid_.number({position(0, z), position(1, y), position(2, x)}));
    }
  }
  return numbers;
}

Size Neighbourhood::with_halo(const Size& size) const {
  return {size[0] + 2 * halo_[0], size[1] + 2 * halo_[1], size[2] + 2 * halo_[2]};
}

std::uint64_t Neighbourhood::bytes_of(const Part& face) const {
  return round_up(volume(with_halo(face.size)) * element_size_, 16);
}

std::uint64_t Neighbourhood::scratch_bytes() const {
  std::uint64_t bytes = 0;
  for (std::uint32_t face = 0; face < face_count_; ++face) bytes += bytes_of(faces_[face]);
  return bytes;
}

Gathering Neighbourhood::gathering(std::span<std::byte* const> inputs, std::byte* scratch) const {
  Gathering job{.axes = axes_, .face_count = face_count_, .element_size = element_size_, .edge = edge_};
  std::copy(inputs.begin(), inputs.end(), job.tiles.begin());
  for (std::uint32_t face = 0; face < face_count_; scratch += bytes_of(faces_[face++])) {
    job.faces[face] = {.size = with_halo(faces_[face].size), .output = scratch};
    for (std::size_t a = 0; a < kRank; ++a) {
      job.faces[face].start[a] = static_cast<std::int64_t>(box_.start[a] + faces_[face].start[a]) - halo_[a];
    }
  }
  return job;
}

detail::Patches Neighbourhood::patches(const Gathering& gathered, std::byte* output, std::uint32_t output_size) const {
  const auto offset = [](const Size& at, const Size& strides) {
    return std::uint64_t{at[0]} * strides[0] + std::uint64_t{at[1]} * strides[1] + at[2];
  };
  const Size strides = strides_of(box_.size);
  detail::Patches patches{};
  const auto add = [&](const Part& part, const void* input, const Size& first, const Size& input_strides,
                       std::uint32_t lead) {
    const std::uint32_t width =
        std::min(std::bit_ceil(lead + part.size[2]), part.size[1] > detail::kEach ? 128 : detail::kThreads);
    const detail::Patch& patch = patches.all[patches.count++] = {
        .input = static_cast<const std::byte*>(input) + offset(first, input_strides) * element_size_,
        .output = output + offset(part.start, strides) * output_size,
        .input_plane = input_strides[0],
        .input_row = input_strides[1],
        .output_plane = strides[0],
        .output_row = strides[1],
        .planes = part.size[0],
        .rows = part.size[1],
        .columns = part.size[2],
        .first_block = patches.blocks,
        .blocks_down = static_cast<std::uint32_t>(divide_up(part.size[1], detail::kThreads / width * detail::kEach)),
        .blocks_across = static_cast<std::uint32_t>(divide_up(lead + part.size[2], width)),
        .width_bits = static_cast<std::uint32_t>(std::countr_zero(width)),
        .lead = lead};
    patches.blocks += patch.planes * patch.blocks_down * patch.blocks_across;
  };
  if (volume(inside_.size) != 0) {
    const Gathering::Found own =
        gathered.find({static_cast<std::int64_t>(box_.start[0]), static_cast<std::int64_t>(box_.start[1]),
                       static_cast<std::int64_t>(box_.start[2])});
    add(inside_, own.tile, inside_.start, strides, inside_.start[2] % 32);
  }
  for (std::uint32_t face = 0; face < face_count_; ++face) {
    add(faces_[face], gathered.faces[face].output, halo_, strides_of(gathered.faces[face].size), 0);
  }
  return patches;
}

}  // namespace headrace::flow
