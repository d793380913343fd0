#pragma once

#include "solver.hpp"

// The whole grid after some steps, worked out by this process alone.
class Reference {
 public:
  Reference(const Problem& problem, const Shape& shape, int steps);

  // Whether the slab's own layers in `result` are these, bit for bit.
  bool matches(const Slab& slab, const Array& result) const;
  // The mean mass of a cell, and the share of the wave that is left.
  Reading measure() const;

 private:
  const Slab whole_;
  const std::unique_ptr<Stream> stream_ = Stream::make();
  const Array differs_ = stream_->allocate_pinned(1);
  Array grid_;
};
