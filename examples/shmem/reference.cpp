#include "reference.hpp"

namespace {

// It wraps whole layers around, so it shares no mistake about faces with the versions that it judges.
class WholeSolver final : public Solver {
 public:
  using Solver::Solver;

 private:
  void step() override {
    const Shape& shape = slab.shape;
    compute_all();
    stream->copy(next.get(), next.get() + shape.index(shape.layers), shape.index(1));
    stream->copy(next.get() + shape.index(shape.layers + 1), next.get() + shape.index(1), shape.index(1));
  }
};

}  // namespace

Reference::Reference(const Problem& problem, const Shape& shape, int steps) : whole_{problem, shape, 0, 1} {
  WholeSolver solver(whole_);
  solver.restart();
  solver.advance(steps);
  grid_ = solver.result();
}

bool Reference::matches(const Slab& slab, const Array& result) const {
  *differs_ = 0;
  stream_->launch(Compare{differs_.get()},
                  {slab.shape, grid_.get() + slab.shape.index(slab.origin()), result.get(), 1, slab.layers()});
  stream_->synchronize();
  return *differs_ == 0;
}

Reading Reference::measure() const {
  const Shape& shape = whole_.shape;
  const Array grid = stream_->allocate_pinned(whole_.array_size());
  stream_->copy(grid.get(), grid_.get(), whole_.array_size());
  stream_->synchronize();

  double mass = 0;
  double overlap = 0;
  double norm = 0;
  for (int layer = 1; layer <= shape.layers; ++layer) {
    for (int cell = 0; cell < shape.cells(); ++cell) {
      const Reading reading = whole_.problem.read(shape, grid.get(), layer, cell);
      const double wave = shape.wave(layer, cell);
      mass += reading.mass;
      overlap += reading.wave * wave;
      norm += wave * wave;
    }
  }
  return {.mass = mass / shape.layers / shape.cells(), .wave = overlap / norm};
}
