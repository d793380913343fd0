#include "flow/sparse/compressed.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/shares.hpp"
#include "formats/dtype.hpp"
#include "headrace/text.hpp"

namespace headrace::flow {
namespace {

constexpr std::size_t kShare = 1 << 20;

void check_vector(std::string_view name, const ConstArray& vector) {
  const bool packed = vector.shape.size() == 1 &&
                      (vector.strides.empty() || vector.strides == std::vector<std::int64_t>{1} || vector.shape[0] < 2);
  const bool usable = packed && vector.type <= formats::kLastDType && vector.data.memory() == Memory::host &&
                      vector.data.size() / size_of(vector.type) >= vector.shape[0] &&
                      reinterpret_cast<std::uintptr_t>(vector.data.data()) % size_of(vector.type) == 0;
  if (!usable)
    fail(Errc::invalid_argument, "sparse matrix: its {} must be an aligned vector in host memory, without gaps", name);
}

// A few bytes of a file can claim billions of rows.
void check_size(const Shape& shape, std::uint64_t copied_bytes) {
  if (shape.size() != 2)
    fail(Errc::invalid_argument, "sparse matrix: the shape {} is not that of a matrix", formats::format_shape(shape));
  if (std::max(shape[0], shape[1]) > UINT32_MAX) {
    fail(Errc::unsupported, "sparse matrix: the shape {} has 2^32 rows or columns, or more",
         formats::format_shape(shape));
  }
  if (const std::uint64_t bytes = copied_bytes + 12 * shape[0]; bytes > 64 * kMiB && bytes > spare_host_memory()) {
    fail(Errc::out_of_memory, "sparse matrix: it needs {} of host memory, which is more than is free",
         format_size(bytes));
  }
}

template <class T>
T* allocate(CompressedRows& matrix, std::uint64_t count) {
  const std::shared_ptr<T> memory(new T[count], [](const T* held) { delete[] held; });
  matrix.owners.push_back(memory);
  return memory.get();
}

}  // namespace

Indices::Indices(const char* name, const ConstArray& vector)
    : name_(vector.name.empty() ? name : vector.name), data_(vector.data.data()), type_(vector.type) {
  check_vector(name_, vector);
  size_ = vector.shape[0];
  if (type_ < DType::uint32 || type_ > DType::int64) {
    fail(Errc::invalid_argument, "sparse matrix: its {} are {}, not integers of 32 or 64 bits", name_,
         to_string(type_));
  }
}

void Indices::check_below(std::uint64_t count, std::uint64_t bound, ThreadPool& workers) const {
  std::atomic<bool> faulty = false;
  in_shares(workers, count, kShare, [&](std::uint64_t at, std::uint64_t end) {
    std::uint64_t largest = 0;
    for (; at < end; ++at) largest = std::max(largest, (*this)[at]);
    if (largest >= bound) faulty = true;
  });
  for (std::uint64_t at = 0; faulty && at < count; ++at) {
    if ((*this)[at] < bound) continue;
    fail(Errc::invalid_argument, "sparse matrix: {}[{}] is {}, which is not at least 0 and below {}", name_, at,
         static_cast<std::int64_t>((*this)[at]), bound);
  }
}

SparseValues SparseValues::of(const std::optional<ConstArray>& vector, std::uint64_t count) {
  if (!vector) return {};
  check_vector("values", *vector);
  if (!is_arithmetic(vector->type))
    fail(Errc::unsupported, "sparse matrix: there is no built-in arithmetic on {}", to_string(vector->type));
  if (vector->shape[0] != count)
    fail(Errc::invalid_argument, "sparse matrix: it has {} indices and {} values", count, vector->shape[0]);
  return {vector->type, vector->data.data()};
}

CompressedRows CompressedRows::view(const Shape& shape, const Indices& offsets, const Indices& columns,
                                    SparseValues values, std::shared_ptr<const void> owner, ThreadPool& workers) {
  check_size(shape, columns.narrow() != nullptr ? 0 : 4 * columns.size());
  if (offsets.size() != shape[0] + 1) {
    fail(Errc::invalid_argument, "sparse matrix: its shape needs {} offsets, not {}", shape[0] + 1, offsets.size());
  }
  offsets.check_below(offsets.size(), columns.size() + 1, workers);
  CompressedRows matrix{
      shape, std::vector<std::uint64_t>(offsets.size()), columns.narrow(), values, {std::move(owner)}};
  for (std::uint64_t row = 0; row < offsets.size(); ++row) {
    if (row == 0 ? offsets[0] != 0 : offsets[row] < offsets[row - 1]) {
      fail(Errc::invalid_argument, "sparse matrix: {}[{}] is {}, but offsets start at 0 and never fall", offsets.name(),
           row, offsets[row]);
    }
    matrix.offsets[row] = offsets[row];
  }
  columns.check_below(matrix.entries(), shape[1], workers);
  if (matrix.columns != nullptr) return matrix;
  auto* const narrowed = allocate<std::uint32_t>(matrix, matrix.entries());
  in_shares(workers, matrix.entries(), kShare, [&](std::uint64_t at, std::uint64_t end) {
    for (; at < end; ++at) narrowed[at] = columns[at];
  });
  matrix.columns = narrowed;
  return matrix;
}

// A counting sort. Each thread reads all the entries, and takes those of its own rows.
CompressedRows CompressedRows::gather(const Shape& shape, const Indices& rows, const Indices& columns,
                                      SparseValues values, ThreadPool& workers) {
  const std::uint64_t count = columns.size();
  const std::uint32_t size = values.data != nullptr ? size_of(values.type) : 0;
  check_size(shape, count * (4 + size));
  if (rows.size() != count)
    fail(Errc::invalid_argument, "sparse matrix: it has {} row indices and {} column indices", rows.size(), count);
  rows.check_below(count, shape[0], workers);
  columns.check_below(count, shape[1], workers);

  CompressedRows matrix{shape, std::vector<std::uint64_t>(shape[0] + 1)};
  auto* const sorted_columns = allocate<std::uint32_t>(matrix, count);
  auto* const sorted_values = allocate<std::byte>(matrix, count * size);
  const auto for_each_entry = [&](const auto& each) {
    in_shares(workers, shape[0], divide_up(shape[0], count < kShare ? 1 : workers.size()) + 1,
              [&](std::uint64_t first, std::uint64_t end) {
                for (std::uint64_t at = 0; at < count; ++at) {
                  if (rows[at] - first < end - first) each(at, matrix.offsets[rows[at] + 1]);
                }
              });
  };
  for_each_entry([](std::uint64_t /*at*/, std::uint64_t& entries) { ++entries; });
  // Each row's end begins where the row does, and moves up as it fills.
  std::exclusive_scan(matrix.offsets.begin(), matrix.offsets.end(), matrix.offsets.begin(), std::uint64_t{0});
  for_each_entry([&](std::uint64_t at, std::uint64_t& end) {
    if (size != 0) std::memcpy(sorted_values + end * size, values.data + at * size, size);
    sorted_columns[end++] = columns[at];
  });
  matrix.columns = sorted_columns;
  matrix.values = {values.type, size != 0 ? sorted_values : nullptr};
  return matrix;
}

CompressedRows CompressedRows::transpose(ThreadPool& workers) const {
  check_size(shape, 4 * entries());
  std::vector<std::uint32_t> rows(entries());
  for (std::uint64_t row = 0; row < shape[0]; ++row)
    std::fill(rows.begin() + offsets[row], rows.begin() + offsets[row + 1], row);
  return gather({shape[1], shape[0]}, {"columns", {columns, entries()}}, {"rows", rows}, values, workers);
}

std::vector<SparsePart> CompressedRows::cut(std::uint32_t block, ThreadPool& workers) const {
  TaskGraph().expect_values((entries() + shape[0]) / block);
  std::vector<SparsePart> parts;
  for (std::uint64_t row = 0, entry = 0; row < shape[0];) {
    const std::uint64_t last_row = std::min(round_up(row + 1, block), shape[0]);
    const std::uint64_t end = std::min(round_up(entry + 1, block), offsets[last_row]);
    // The rows that end by then, and any that is cut there.
    const std::uint64_t ended =
        std::upper_bound(offsets.begin() + row + 1, offsets.begin() + last_row + 1, end) - offsets.begin() - 1;
    const std::uint64_t rows = ended - row + (offsets[ended] < end ? 1 : 0);
    parts.push_back({entry, static_cast<std::uint32_t>(end - entry), static_cast<std::uint32_t>(row),
                     static_cast<std::uint32_t>(rows)});
    row = ended;
    entry = end;
  }
  workers.parallel_for(parts.size(), [&](std::size_t index) {
    SparsePart& part = parts[index];
    if (part.entries == 0) return;
    std::uint32_t low = UINT32_MAX;
    std::uint32_t high = 0;
    for (const std::uint32_t column : std::span(columns + part.first_entry, part.entries)) {
      low = std::min(low, column);
      high = std::max(high, column);
    }
    part.columns = {low, high + 1};
  });
  return parts;
}

}  // namespace headrace::flow
