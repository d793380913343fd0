#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/export.hpp"
#include "headrace/flow_functors.hpp"

// Functors that an engine loads from a shared library and knows by name. That is how they reach a server, or Python:
//
//   HEADRACE_DEFINE_KERNELS(kernels) {
//     headrace::flow::define_map<float, float>(kernels, "hypot", Hypot{});
//   }
#define HEADRACE_DEFINE_KERNELS(kernels) \
  extern "C" HEADRACE_API void headrace_define_kernels_1(::headrace::flow::KernelList&(kernels))

namespace headrace::flow {

namespace detail {

// With a halo it is a stencil. As in flow_functors.hpp, the layout may not change.
struct NamedKernel {
  std::string name;
  MapFunctor map = {};
  StencilFunctor stencil = {};
  Shape halo = {};
};

}  // namespace detail

using KernelList = std::vector<detail::NamedKernel>;

// As `zip` or `stencil`, with the functor of that name. Only a stencil heeds the border.
HEADRACE_API Array apply_kernel(std::string_view name, const std::vector<Array>& inputs, const Border& border = {});

#ifdef __CUDACC__
inline namespace for_cpu_and_gpu {
#else
inline namespace for_cpu {
#endif

template <class... In, class F>
void define_map(KernelList& kernels, std::string name, const F& functor) {
  kernels.push_back({std::move(name), erasure::Zipper<In...>::erase(functor, std::index_sequence_for<In...>())});
}

template <class In, class F>
void define_stencil(KernelList& kernels, std::string name, Shape halo, const F& functor) {
  kernels.push_back({std::move(name), {}, erasure::Stenciller<In>::erase(functor), std::move(halo)});
}

}  // namespace for_cpu
}  // namespace headrace::flow
