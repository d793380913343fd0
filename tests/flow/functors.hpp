#pragma once

#include "headrace/flow_functors.hpp"

// The same functors, for whichever compiler reads this.
namespace headrace::test {

struct Functors {
  flow::Array (*triple)(const flow::Array&);
  flow::Array (*exceeds)(const flow::Array&, const flow::Array&);
  flow::Array (*lopsided)(const flow::Array&, const flow::Border&);
};

struct Scale {
  HEADRACE_KERNEL double operator()(double x) const { return factor * x; }
  double factor;
};

struct Exceeds {
  HEADRACE_KERNEL bool operator()(float a, std::int16_t b) const { return a > static_cast<float>(b); }
};

struct Lopsided {
  HEADRACE_KERNEL double operator()(flow::Window<std::int8_t> near) const {
    return near(-1, 0, 2) + 10 * near(0, 1, -1);
  }
};

static inline Functors make_functors() {
  Functors functors{};
  functors.triple = [](const flow::Array& x) { return flow::map<double>(x, Scale{3}); };
  functors.exceeds = [](const flow::Array& a, const flow::Array& b) {
    return flow::zip<float, std::int16_t>({a, b}, Exceeds{});
  };
  functors.lopsided = [](const flow::Array& x, const flow::Border& border) {
    return flow::stencil<std::int8_t>(x, {1, 1, 2}, border, Lopsided{});
  };
  return functors;
}

// From nvcc, where there is one.
Functors functors_for_gpu();

}  // namespace headrace::test
