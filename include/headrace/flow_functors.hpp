#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "headrace/error.hpp"
#include "headrace/export.hpp"
#include "headrace/flow_array.hpp"

// Operators whose kernel is the user's own functor. In a file that nvcc compiles it is built for the CPU and the GPU;
// elsewhere for the CPU alone, and an engine with a GPU refuses it. It is copied to each device, and called from many
// threads at once.

// Marks a functor's call operator, and the functions that it calls.
#ifdef __CUDACC__
#define HEADRACE_KERNEL __host__ __device__
#else
#define HEADRACE_KERNEL
#endif

namespace headrace::flow {

// The elements around one element. Offsets are outermost first, and no larger than the halo.
template <class T>
struct Window {
  HEADRACE_KERNEL T operator()(int x) const { return centre[x]; }
  HEADRACE_KERNEL T operator()(int y, int x) const { return centre[y * row + x]; }
  HEADRACE_KERNEL T operator()(int z, int y, int x) const { return centre[z * plane + y * row + x]; }

  const T* centre;
  std::int64_t plane;
  std::int64_t row;
};

// What the templates below are made of. Programs do not name it, but it is compiled into them and the library counts on
// that, so none of these constants and layouts may change.
namespace detail {

inline constexpr unsigned kThreads = 256;
// Elements of a map, or rows of a stencil, that one thread of a GPU takes.
inline constexpr unsigned kEach = 8;

struct Elements {
  void* output;
  const void* const* inputs;
  std::uint32_t first;
  std::uint32_t end;
};

// A box of a stencil's output, whose input is in one piece with all its halo.
struct Patch {
  const void* input;  // At the first output.
  void* output;
  std::int64_t input_plane, input_row, output_plane, output_row;  // In elements.
  std::uint32_t planes, rows, columns;
  // On a GPU: the blocks, each 2^width_bits threads wide. Starting `lead` columns early aligns them with the tile.
  std::uint32_t first_block, blocks_down, blocks_across, width_bits, lead;
};

// The inside of a tile, and two faces along each axis.
struct Patches {
  Patch all[7];  // NOLINT(modernize-avoid-c-arrays): a GPU may not call std::array.
  std::uint32_t count;
  std::uint32_t blocks;
};

// The part of one column that a GPU's thread computes.
struct Strand {
  HEADRACE_KERNEL Strand(const Patches& patches, std::uint32_t block, std::uint32_t thread) : patch(patches.all) {
    while (patch + 1 < patches.all + patches.count && block >= patch[1].first_block) ++patch;
    block -= patch->first_block;
    const std::uint32_t band = block / patch->blocks_across;
    const std::uint32_t z = band / patch->blocks_down;
    const std::uint32_t bits = patch->width_bits;
    const std::uint32_t y = ((band - z * patch->blocks_down) * (kThreads >> bits) + (thread >> bits)) * kEach;
    const std::uint32_t x =
        ((block - band * patch->blocks_across) << bits) + (thread & ((1U << bits) - 1)) - patch->lead;
    if (x < patch->columns && y < patch->rows) rows = patch->rows - y < kEach ? patch->rows - y : kEach;
    input = z * patch->input_plane + y * patch->input_row + x;
    output = z * patch->output_plane + y * patch->output_row + x;
  }

  const Patch* patch;
  std::uint32_t rows = 0;
  std::int64_t input;
  std::int64_t output;
};

template <class OnCpu, class OnGpu>
struct Functor {
  std::vector<DType> inputs;
  DType output;
  std::function<void(const OnCpu&)> on_cpu;
  std::function<void(const OnGpu&, void* cuda_stream)> on_gpu = {};
};
using MapFunctor = Functor<Elements, Elements>;
using StencilFunctor = Functor<Patch, Patches>;

HEADRACE_API Array make_map(const std::vector<Array>& inputs, MapFunctor functor);
HEADRACE_API Array make_stencil(const Array& input, const Shape& halo, const Border& border, StencilFunctor functor);

template <class Out, class F, class... In>
void map_on_cpu(const F& functor, std::uint32_t first, std::uint32_t end, Out* __restrict__ output,
                const In*... inputs) {
  for (std::size_t i = first; i < end; ++i) output[i] = functor(inputs[i]...);
}

template <class In, class Out, class F>
void stencil_on_cpu(const F& functor, const Patch& patch) {
  for (std::int64_t z = 0; z < patch.planes; ++z) {
    for (std::int64_t y = 0; y < patch.rows; ++y) {
      const In* input = static_cast<const In*>(patch.input) + z * patch.input_plane + y * patch.input_row;
      Out* __restrict__ output = static_cast<Out*>(patch.output) + z * patch.output_plane + y * patch.output_row;
      for (std::size_t x = 0, end = patch.columns; x < end; ++x) {
        output[x] = functor(Window<In>{input + x, patch.input_plane, patch.input_row});
      }
    }
  }
}

#ifdef __CUDACC__
inline void check_launch() {
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    throw Error(Errc::device_failure, std::string("CUDA could not launch a functor: ") + cudaGetErrorString(status));
  }
}

template <class Out, class F, class... In>
__global__ void __launch_bounds__(kThreads)
    map_kernel(F functor, std::uint32_t count, Out* __restrict__ output, const In* __restrict__... inputs) {
  const std::uint32_t first = blockIdx.x * (kThreads * kEach) + threadIdx.x;
  if (first + (kEach - 1) * kThreads < count) {
#pragma unroll
    for (unsigned i = 0; i < kEach; ++i) output[first + i * kThreads] = functor(inputs[first + i * kThreads]...);
  } else {
    for (std::uint32_t at = first; at < count; at += kThreads) output[at] = functor(inputs[at]...);
  }
}

template <class In, class Out, class F>
__global__ void __launch_bounds__(kThreads) stencil_kernel(F functor, const __grid_constant__ Patches patches) {
  const Strand strand(patches, blockIdx.x, threadIdx.x);
  const Patch& patch = *strand.patch;
  const In* input = static_cast<const In*>(patch.input) + strand.input;
  Out* output = static_cast<Out*>(patch.output) + strand.output;
  const auto at = [&](unsigned y) {
    return functor(Window<In>{input + y * patch.input_row, patch.input_plane, patch.input_row});
  };
  if (strand.rows == kEach) {
    // With no store between them, the loads that rows have in common are made once.
    Out results[kEach];
#pragma unroll
    for (unsigned y = 0; y < kEach; ++y) results[y] = at(y);
#pragma unroll
    for (unsigned y = 0; y < kEach; ++y) output[y * patch.output_row] = results[y];
  } else {
    for (unsigned y = 0; y < strand.rows; ++y) output[y * patch.output_row] = at(y);
  }
}
#endif

}  // namespace detail

// Apart, so that one program may compile the same functor both ways.
#ifdef __CUDACC__
inline namespace for_cpu_and_gpu {
#else
inline namespace for_cpu {
#endif

// As `detail`.
namespace erasure {

template <class... In>
struct Zipper {
  template <class F, std::size_t... kIndex>
  static detail::MapFunctor erase(const F& functor, std::index_sequence<kIndex...> /*indices*/) {
    using Out = std::invoke_result_t<const F&, In...>;
    detail::MapFunctor erased{
        {detail::type_of<In>()...}, detail::type_of<Out>(), [functor](const detail::Elements& part) {
          detail::map_on_cpu(functor, part.first, part.end, static_cast<Out*>(part.output),
                             static_cast<const In*>(part.inputs[kIndex])...);
        }};
#ifdef __CUDACC__
    erased.on_gpu = [functor](const detail::Elements& part, void* stream) {
      const unsigned blocks = (part.end - 1) / (detail::kThreads * detail::kEach) + 1;
      detail::map_kernel<Out, F, In...><<<blocks, detail::kThreads, 0, static_cast<cudaStream_t>(stream)>>>(
          functor, part.end, static_cast<Out*>(part.output), static_cast<const In*>(part.inputs[kIndex])...);
      detail::check_launch();
    };
#endif
    return erased;
  }
};

template <class In>
struct Stenciller {
  template <class F>
  static detail::StencilFunctor erase(const F& functor) {
    using Out = std::invoke_result_t<const F&, Window<In>>;
    detail::StencilFunctor erased{
        {detail::type_of<In>()}, detail::type_of<Out>(), [functor](const detail::Patch& patch) {
          detail::stencil_on_cpu<In, Out>(functor, patch);
        }};
#ifdef __CUDACC__
    erased.on_gpu = [functor](const detail::Patches& patches, void* stream) {
      detail::stencil_kernel<In, Out>
          <<<patches.blocks, detail::kThreads, 0, static_cast<cudaStream_t>(stream)>>>(functor, patches);
      detail::check_launch();
    };
#endif
    return erased;
  }
};

}  // namespace erasure

// `functor(a, b, ...)` for the elements of up to eight arrays of types In..., broadcast together.
template <class... In, class F>
Array zip(const std::array<Array, sizeof...(In)>& inputs, const F& functor) {
  return detail::make_map({inputs.begin(), inputs.end()},
                          erasure::Zipper<In...>::erase(functor, std::index_sequence_for<In...>()));
}

// `functor(element)` for each element of an array of type In.
template <class In, class F>
Array map(const Array& input, const F& functor) {
  return zip<In>({input}, functor);
}

// `functor(Window<In>)` for each element. `halo` is how far it looks along each axis.
template <class In, class F>
Array stencil(const Array& input, const Shape& halo, const Border& border, const F& functor) {
  return detail::make_stencil(input, halo, border, erasure::Stenciller<In>::erase(functor));
}

}  // namespace for_cpu
}  // namespace headrace::flow
