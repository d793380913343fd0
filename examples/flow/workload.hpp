#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include <headrace/flow.hpp>

namespace example {

using headrace::Shape;
using headrace::flow::Array;

// An array of floats in the program's own memory.
struct Floats {
  [[nodiscard]] std::uint64_t size() const { return shape.size() == 1 ? shape[0] : shape[0] * shape[1]; }
  [[nodiscard]] headrace::Span span() const { return {data.get(), size() * sizeof(float), headrace::Memory::host}; }
  [[nodiscard]] Array in(const headrace::flow::Engine& engine) const {
    return engine.view({.type = headrace::DType::float32, .shape = shape, .data = span()}, data);
  }
  float& operator[](std::uint64_t index) const { return data.get()[index]; }

  Shape shape;
  std::shared_ptr<float> data;
};

template <class T>
headrace::ConstArray describe(const std::vector<T>& vector) {
  using headrace::DType;
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  constexpr DType kNarrow = std::is_floating_point_v<T> ? DType::float32
                            : std::is_signed_v<T>       ? DType::int32
                                                        : DType::uint32;
  constexpr DType kWide = std::is_floating_point_v<T> ? DType::float64
                          : std::is_signed_v<T>       ? DType::int64
                                                      : DType::uint64;
  return {.type = sizeof(T) == 4 ? kNarrow : kWide,
          .shape = {vector.size()},
          .data = {vector.data(), vector.size() * sizeof(T), headrace::Memory::host}};
}

template <class T>
headrace::Span span_of(std::vector<T>& vector) {
  return {vector.data(), vector.size() * sizeof(T), headrace::Memory::host};
}

template <class T>
Array view(const headrace::flow::Engine& engine, const std::vector<T>& vector,
           const std::shared_ptr<const void>& owner = {}) {
  return engine.view(describe(vector), owner);
}

// Engine::run, for a workload that needs results along the way.
using Run = std::function<void(const std::vector<headrace::flow::Output>&)>;

struct Workload {
  const char* name;
  // Of the inputs, for about this much data.
  std::vector<Shape> (*shapes)(std::uint64_t bytes);
  Array (*express)(const std::vector<Array>& inputs, const Run& run);
  // Whether the result is what plain loops over the inputs give.
  bool (*check)(const std::vector<Floats>& inputs, const Floats& result);
};

extern const Workload kBlur;
extern const Workload kLogistic;
extern const Workload kPrefixSum;
extern const Workload kProduct;

inline constexpr int kBlurSteps = 16;
inline constexpr int kLogisticSteps = 10;
inline constexpr float kLearningRate = 4;

// Calls body(first, end) for a share of the range on each core.
template <class Body>
void in_parallel(std::uint64_t count, const Body& body) {
  const std::uint64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  std::vector<std::jthread> threads;
  threads.reserve(cores);
  for (std::uint64_t core = 0; core < cores; ++core)
    threads.emplace_back(body, count * core / cores, count * (core + 1) / cores);
}

inline Floats allocate(const Shape& shape) {
  Floats floats{shape};
  floats.data = {new float[floats.size()], [](const float* data) { delete[] data; }};
  return floats;
}

// A number that looks random in its upper bits.
inline std::uint64_t scramble(std::uint64_t index, std::uint64_t seed) {
  const std::uint64_t mixed = (index + (seed << 40)) * 0x9e3779b97f4a7c15;
  return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
}

// Multiples of 2^-12 from -0.5 to 0.5, so that sums of them are exact in double precision.
inline void fill_with_noise(const Floats& floats, std::uint64_t seed) {
  in_parallel(floats.size(), [&](std::uint64_t first, std::uint64_t end) {
    for (std::uint64_t index = first; index < end; ++index) {
      floats[index] = static_cast<float>(static_cast<int>(scramble(index, seed) >> 52) - 2048) / 4096;
    }
  });
}

// False for NaN.
inline bool close(double got, double expected, double tolerance) { return std::abs(got - expected) <= tolerance; }

}  // namespace example
