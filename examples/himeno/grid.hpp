#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include <headrace/device.hpp>

// Planes [first, last) of one Jacobi sweep of the Himeno benchmark's 19-point stencil. Each array holds planes of
// `rows` by `columns`, and `terms` holds the benchmark's twelve further arrays, `stride` apart.
struct Sweep {
  enum Term { a0, a1, a2, a3, b0, b1, b2, c0, c1, c2, source, boundary, kTerms };

  const float* p;
  float* next;
  const float* terms;
  std::ptrdiff_t stride;
  int rows, columns, first, last;

  // constexpr lets a GPU call it too.
  constexpr void at(int i, int j, int k) const {
    const std::ptrdiff_t y = columns;
    const std::ptrdiff_t x = y * rows;
    const std::ptrdiff_t n = i * x + j * y + k;
    const auto term = [&](Term which) { return terms[which * stride + n]; };
    const auto cross = [&](std::ptrdiff_t u, std::ptrdiff_t v) {
      return p[n + u + v] - p[n + u - v] - p[n - u + v] + p[n - u - v];
    };
    const float sum = term(a0) * p[n + x] + term(a1) * p[n + y] + term(a2) * p[n + 1] + term(b0) * cross(x, y) +
                      term(b1) * cross(y, 1) + term(b2) * cross(x, 1) + term(c0) * p[n - x] + term(c1) * p[n - y] +
                      term(c2) * p[n - 1] + term(source);
    next[n] = p[n] + 0.8F * (sum * term(a3) - p[n]) * term(boundary);
  }

  void on_host() const {
    for (int i = first; i < last; ++i) {
      for (int j = 1; j < rows - 1; ++j) {
        for (int k = 1; k < columns - 1; ++k) at(i, j, k);
      }
    }
  }
};

// A stream, and the way to put a sweep on it.
struct Lane : headrace::Stream {
  std::function<void(const Sweep&)> launch;
};

Lane make_gpu_lane(const headrace::Device& device);
std::shared_ptr<std::byte> allocate_pinned(std::size_t size);
