#pragma once

#include <array>

namespace headrace::flow::cuda {

// Elements that a thread loads or stores at once.
template <class T>
struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Four {
  std::array<T, 4> elements;
};

}  // namespace headrace::flow::cuda
