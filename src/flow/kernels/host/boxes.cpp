// Transposes and stencils.

#include <algorithm>
#include <cstring>

#include "base/shares.hpp"
#include "flow/kernels/host/host.hpp"

namespace headrace::flow::host {
namespace {

template <class T>
void copy_as(const Copying& job, ThreadPool& workers) {
  // Squares that stay in the cache while they are read one way and written the other.
  constexpr std::size_t kSide = 32;

  const std::size_t bands = divide_up(job.size[1], kSide);
  const std::size_t width = job.input_strides[2] == 1 ? job.size[2] : kSide;
  in_shares(
      workers, bands * job.size[0], divide_up(kShare, kSide * job.size[2]), [&](std::size_t first, std::size_t end) {
        for (std::size_t band = first; band < end; ++band) {
          const T* const input = static_cast<const T*>(job.input) + band / bands * job.input_strides[0];
          T* const output = static_cast<T*>(job.output) + band / bands * job.output_strides[0];
          const std::size_t top = band % bands * kSide;
          for (std::size_t left = 0; left < job.size[2]; left += width) {
            for (std::size_t y = top; y < std::min<std::size_t>(top + kSide, job.size[1]); ++y) {
              for (std::size_t x = left; x < std::min<std::size_t>(left + width, job.size[2]); ++x) {
                output[y * job.output_strides[1] + x] = input[y * job.input_strides[1] + x * job.input_strides[2]];
              }
            }
          }
        }
      });
}

template <class T>
void correlate_as(const Correlation& job, const detail::Patch& patch) {
  constexpr std::size_t kWidth = 512;
  const std::int64_t deep = job.halo[0];
  const std::int64_t high = job.halo[1];
  const std::int64_t wide = job.halo[2];
  std::array<double, kWidth> totals;
  for (std::int64_t line = 0; line < std::int64_t{patch.planes} * patch.rows; ++line) {
    const T* const input = static_cast<const T*>(patch.input) + line / patch.rows * patch.input_plane +
                           line % patch.rows * patch.input_row;
    T* const output =
        static_cast<T*>(patch.output) + line / patch.rows * patch.output_plane + line % patch.rows * patch.output_row;
    for (std::size_t left = 0; left < patch.columns; left += kWidth) {
      const std::size_t count = std::min(kWidth, patch.columns - left);
      std::fill_n(totals.begin(), count, 0);
      const double* weights = job.weights.data();
      for (std::int64_t z = -deep; z <= deep; ++z) {
        for (std::int64_t y = -high; y <= high; ++y) {
          for (std::int64_t x = -wide; x <= wide; ++x) {
            const double weight = *weights++;
            if (weight == 0) continue;
            const T* const from = input + left + (z * patch.input_plane + y * patch.input_row + x);
            for (std::size_t i = 0; i < count; ++i) totals[i] += weight * static_cast<double>(widen(from[i]));
          }
        }
      }
      for (std::size_t i = 0; i < count; ++i) output[left + i] = narrow<T>(totals[i]);
    }
  }
}

}  // namespace

void copy(const Copying& job, ThreadPool& workers) {
  if (job.is_one_run()) {
    return in_shares(workers, std::size_t{job.size[2]} * job.element_size, 8 * kShare,
                     [&](std::size_t first, std::size_t end) {
                       std::memcpy(static_cast<std::byte*>(job.output) + first,
                                   static_cast<const std::byte*>(job.input) + first, end - first);
                     });
  }
  visit_size(job.element_size, [&](auto element) { copy_as<decltype(element)>(job, workers); });
}

void gather(const Gathering& job, ThreadPool& workers) {
  const std::size_t size = job.element_size;
  for (std::uint32_t index = 0; index < job.face_count; ++index) {
    const Gathering::Face& face = job.faces[index];
    in_shares(workers, std::size_t{face.size[0]} * face.size[1], divide_up(kShare, face.size[2]),
              [&](std::int64_t row, std::int64_t end) {
                for (; row < end; ++row) {
                  std::byte* const output = static_cast<std::byte*>(face.output) + row * face.size[2] * size;
                  for (std::uint32_t x = 0; x < face.size[2];) {
                    const Gathering::Found found = job.find(
                        {face.start[0] + row / face.size[1], face.start[1] + row % face.size[1], face.start[2] + x});
                    const void* const from =
                        found.tile != nullptr
                            ? static_cast<const void*>(static_cast<const std::byte*>(found.tile) + found.element * size)
                            : job.constant.data();
                    const std::uint32_t run = std::min(found.run, face.size[2] - x);
                    std::memcpy(output + x * size, from, run * size);
                    x += run;
                  }
                }
              });
  }
}

void share_patches(const detail::Patches& patches, DType input, DType output, ThreadPool& workers,
                   const std::function<void(const detail::Patch&)>& body) {
  std::vector<detail::Patch> pieces;
  for (const detail::Patch& whole : std::span(patches.all, patches.count)) {
    const std::uint32_t columns = std::min<std::uint32_t>(whole.columns, kShare);
    const std::uint32_t rows = std::min<std::uint32_t>(whole.rows, kShare / columns);
    const std::uint32_t planes = kShare / (rows * columns);
    for (std::uint32_t z = 0; z < whole.planes; z += planes) {
      for (std::uint32_t y = 0; y < whole.rows; y += rows) {
        for (std::uint32_t x = 0; x < whole.columns; x += columns) {
          detail::Patch& piece = pieces.emplace_back(whole);
          piece.input = static_cast<const std::byte*>(whole.input) +
                        (z * whole.input_plane + y * whole.input_row + x) * size_of(input);
          piece.output = static_cast<std::byte*>(whole.output) +
                         (z * whole.output_plane + y * whole.output_row + x) * size_of(output);
          piece.planes = std::min(planes, whole.planes - z);
          piece.rows = std::min(rows, whole.rows - y);
          piece.columns = std::min(columns, whole.columns - x);
        }
      }
    }
  }
  workers.parallel_for(pieces.size(), [&](std::size_t piece) { body(pieces[piece]); });
}

void correlate(const Correlation& job, const detail::Patch& patch) {
  visit_type(job.type, [&](auto stored) { correlate_as<decltype(stored)>(job, patch); });
}

}  // namespace headrace::flow::host
