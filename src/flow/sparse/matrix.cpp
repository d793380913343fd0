#include <mutex>

#include "base/error.hpp"
#include "flow/graph/promotion.hpp"
#include "flow/runtime.hpp"
#include "flow/sparse/compressed.hpp"
#include "formats/dtype.hpp"
#include "formats/matrix_market.hpp"
#include "headrace/flow_sparse.hpp"

namespace headrace::flow {
namespace {

// Makes a matrix when it is first asked for.
class Once {
 public:
  template <class Make>
  SparseMatrix get(const Make& make) {
    const std::lock_guard lock(mutex_);
    if (!made_) made_ = make();
    return *made_;
  }

 private:
  std::mutex mutex_;
  std::optional<SparseMatrix> made_;
};

}  // namespace

struct SparseMatrix::State {
  [[nodiscard]] DType type() const { return conversions.empty() ? rows->values.type : conversions.back(); }

  std::shared_ptr<const CompressedRows> rows;
  SparseProduct parts;
  std::vector<Array> arrays;  // As a SparseProduct takes them.
  // What has been done to the rows, and must be done to their transpose.
  std::vector<DType> conversions;
  bool kept = false;
  std::shared_ptr<Once> transposed_rows = std::make_shared<Once>();
  std::shared_ptr<Once> transposed = std::make_shared<Once>();
};

namespace {

using State = SparseMatrix::State;

SparseMatrix make_matrix(const Engine& engine, CompressedRows made, ThreadPool& workers) {
  const auto rows = std::make_shared<const CompressedRows>(std::move(made));
  const std::uint32_t widest = rows->values.data != nullptr ? std::max(size_of(rows->values.type), 4U) : 4;
  const std::uint32_t block = engine.runtime()->traits().sizing.block_length(rows->entries(), widest);
  State state{rows, {block, std::make_shared<const std::vector<SparsePart>>(rows->cut(block, workers))}};
  const auto add = [&](DType type, const void* data, std::uint64_t count, std::shared_ptr<const void> owner) {
    state.arrays.push_back(engine.view(
        {.type = type, .shape = {count}, .data = {data, count * size_of(type), Memory::host}}, std::move(owner)));
  };
  const auto ends = std::make_shared<const std::vector<std::uint32_t>>(rows->offsets.begin() + 1, rows->offsets.end());
  add(DType::uint32, ends->data(), ends->size(), ends);
  add(DType::uint32, rows->columns, rows->entries(), rows);
  if (rows->values.data != nullptr) add(rows->values.type, rows->values.data, rows->entries(), rows);
  return SparseMatrix(std::make_shared<const State>(std::move(state)));
}

template <class Change>
SparseMatrix changed(State state, const Change& change) {
  state.transposed = std::make_shared<Once>();
  change(state);
  return SparseMatrix(std::make_shared<const State>(std::move(state)));
}

void check_fit(const SparseMatrix& sparse, const Array& dense, bool sparse_first) {
  require_arithmetic("matmul", dense);
  const Shape& shape = dense.shape();
  if (sparse.state().arrays.front().node()->runtime != dense.node()->runtime)
    fail(Errc::invalid_argument, "matmul: the arrays belong to different engines");
  if (!shape.empty() && shape.size() <= 2 &&
      (sparse_first ? shape.front() == sparse.shape()[1] : shape.back() == sparse.shape()[0]))
    return;
  const std::string other = fmt::format("sparse {}{}", to_string(sparse.type()), formats::format_shape(sparse.shape()));
  fail(Errc::invalid_argument, "matmul: {} and {} do not fit together", sparse_first ? other : describe(dense),
       sparse_first ? describe(dense) : other);
}

}  // namespace

SparseMatrix SparseMatrix::open(const Engine& engine, const std::filesystem::path& path) {
  ThreadPool workers(usable_cores());
  const formats::MatrixEntries read = formats::read_matrix_market(PosixFile::open(path, O_RDONLY), workers);
  const SparseValues values{read.type, read.values.empty() ? nullptr : read.values.data()};
  return make_matrix(engine,
                     CompressedRows::gather({read.height, read.width}, {"rows", read.rows}, {"columns", read.columns},
                                            values, workers),
                     workers);
}

SparseMatrix SparseMatrix::from_rows(const Engine& engine, const Shape& shape, const ConstArray& offsets,
                                     const ConstArray& columns, const std::optional<ConstArray>& values,
                                     std::shared_ptr<const void> owner) {
  ThreadPool workers(usable_cores());
  const Indices indices("columns", columns);
  return make_matrix(engine,
                     CompressedRows::view(shape, {"offsets", offsets}, indices,
                                          SparseValues::of(values, indices.size()), std::move(owner), workers),
                     workers);
}

SparseMatrix SparseMatrix::from_entries(const Engine& engine, const Shape& shape, const ConstArray& rows,
                                        const ConstArray& columns, const std::optional<ConstArray>& values) {
  ThreadPool workers(usable_cores());
  const Indices indices("columns", columns);
  return make_matrix(
      engine, CompressedRows::gather(shape, {"rows", rows}, indices, SparseValues::of(values, indices.size()), workers),
      workers);
}

DType SparseMatrix::type() const { return state_->type(); }
const Shape& SparseMatrix::shape() const { return state_->rows->shape; }
std::uint64_t SparseMatrix::nnz() const { return state_->rows->entries(); }

SparseMatrix SparseMatrix::astype(DType type) const {
  if (type == this->type()) return *this;
  if (!is_arithmetic(type)) fail(Errc::unsupported, "astype: a sparse matrix holds only booleans, integers or floats");
  return changed(*state_, [&](State& state) {
    state.conversions.push_back(type);
    if (state.arrays.size() == 3) state.arrays.back() = state.arrays.back().astype(type);
  });
}

SparseMatrix SparseMatrix::keep() const {
  return changed(*state_, [](State& state) {
    state.kept = true;
    for (Array& array : state.arrays) array = array.keep();
  });
}

SparseMatrix SparseMatrix::transpose() const {
  return state_->transposed->get([&] {
    SparseMatrix result = state_->transposed_rows->get([&] {
      ThreadPool workers(usable_cores());
      return make_matrix(Engine(state_->arrays.front().node()->runtime), state_->rows->transpose(workers), workers);
    });
    for (const DType type : state_->conversions) result = result.astype(type);
    return state_->kept ? result.keep() : result;
  });
}

Array matmul(const SparseMatrix& left, const Array& right) {
  check_fit(left, right, true);
  const DType type = promote(left.type(), right.type());
  const DType factors = is_float(type) ? natural_type(type) : DType::int64;
  const bool is_vector = right.shape().size() == 1;
  std::vector<Array> inputs{(is_vector ? right.expand_dims(1) : right).astype(factors)};
  inputs.insert(inputs.end(), left.state().arrays.begin(), left.state().arrays.end());
  if (inputs.size() == 4) inputs.back() = inputs.back().astype(factors);
  const Shape shape{left.shape()[0], inputs.front().shape()[1]};
  const Array product = left.nnz() == 0 ? make_array("matmul", right.node()->runtime, type, shape, {}, Constant{})
                                        : make_array("matmul", factors, shape, inputs, left.state().parts).astype(type);
  return is_vector ? rearrange(product, {0, 2, 1}, 1) : product;
}

Array matmul(const Array& left, const SparseMatrix& right) {
  check_fit(right, left, false);
  return matmul(right.transpose(), left.transpose()).transpose();
}

}  // namespace headrace::flow
