#pragma once

#include <cmath>

#include "flow/dense.hpp"

namespace headrace::test {

struct Both {
  flow::Array lazy;
  Dense plain;
};

// Its values stay small whole numbers.
class RandomGraph {
 public:
  RandomGraph(const flow::Engine& engine, std::uint64_t seed)
      : engine_(engine), random_(seed), lengths_{30 + random_() % 60, 30 + random_() % 60} {
    pool_.push_back(source({lengths_[0], lengths_[1]}));
  }

  const Both& grow() {
    const Both a = pool_[pool_.size() - 1 - random_size(pool_.size() - 1, random_)];
    Both made = step(a);
    made = {apply(flow::Function::remainder, made.lazy, 7), Dense::of(made.plain.shape, [&](const Dense::Index& at) {
              return made.plain.at(at) - 7 * std::floor(made.plain.at(at) / 7);
            })};
    if (random_() % 5 == 0) made.lazy = made.lazy.keep();
    return pool_.emplace_back(made);
  }

  [[nodiscard]] const std::vector<Both>& pool() const { return pool_; }

 private:
  Both source(const Shape& shape) {
    const Dense plain = Dense::random(shape, random_);
    const flow::Array lazy = plain.in(engine_);
    return {(random_() % 3 == 0 ? lazy.keep() : lazy).astype(random_() % 2 == 0 ? DType::float32 : DType::float64),
            plain};
  }

  Both partner(const Shape& shape) {
    for (const Both& other : pool_) {
      if (other.plain.shape == shape && random_() % 2 == 0) return other;
    }
    return source(shape);
  }

  static Both add(const Both& a, const Both& b) {
    return {a.lazy + 2 * b.lazy,
            Dense::of(a.plain.shape, [&](const Dense::Index& at) { return a.plain.at(at) + 2 * b.plain.at(at); })};
  }

  Both step(const Both& a) {
    const int axis = random_() % 2;
    switch (random_() % 8) {
      case 0:
        return add(a, partner(a.plain.shape));
      case 1:
        return {a.lazy.transpose(), a.plain.transpose({1, 0})};
      case 2:
        return add(a, {a.lazy.sum(axis, {.keepdims = true}), a.plain.reduce(axis, std::plus())});
      case 3:
        return {a.lazy.cumsum(axis), a.plain.cumsum(axis)};
      case 4: {
        const Both b = partner({a.plain.shape[1], random_() % 3 == 0 ? 1 : lengths_[axis]});
        const Both product{matmul(a.lazy, b.lazy), a.plain.matmul(b.plain)};
        return b.plain.shape[1] == 1 ? add(a, product) : product;
      }
      case 5: {
        const std::uint64_t index = random_() % a.plain.shape[axis];
        Shape shape = a.plain.shape;
        shape[axis] = 1;
        return add(a, {a.lazy.select(axis, index).expand_dims(axis), Dense::of(shape, [&](Dense::Index at) {
                         at[axis] = index;
                         return a.plain.at(at);
                       })});
      }
      default: {
        const Dense weights = Dense::random({1 + random_() % 4, 1 + random_() % 4}, random_);
        const flow::Border border{static_cast<flow::Edge>(random_() % 5), 1};
        return {a.lazy.convolve(weights.values, weights.shape, border), a.plain.convolve(weights, border)};
      }
    }
  }

  const flow::Engine& engine_;
  std::mt19937_64 random_;
  std::array<std::uint64_t, 2> lengths_;
  std::vector<Both> pool_;
};

}  // namespace headrace::test
