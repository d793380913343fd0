#pragma once

#include "flow/functors.hpp"
#include "headrace/flow_kernels.hpp"

namespace headrace::test {

// For whichever compiler reads this.
static inline void define_test_kernels(flow::KernelList& kernels) {
  flow::define_map<double>(kernels, "triple", Scale{3});
  flow::define_map<float, std::int16_t>(kernels, "exceeds", Exceeds{});
  flow::define_stencil<std::int8_t>(kernels, "lopsided", {1, 1, 2}, Lopsided{});
}

}  // namespace headrace::test
