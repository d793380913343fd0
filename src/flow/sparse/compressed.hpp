#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/threads.hpp"
#include "flow/graph/node.hpp"

// A sparse matrix in host memory.
namespace headrace::flow {

// A caller's vector of integers. A negative one reads as huge.
class Indices {
 public:
  // `name` is for errors, where the vector has none.
  Indices(const char* name, const ConstArray& vector);
  Indices(const char* name, std::span<const std::uint32_t> numbers)
      : name_(name), data_(numbers.data()), size_(numbers.size()), type_(DType::uint32) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t operator[](std::uint64_t at) const {
    if (type_ == DType::uint32) return static_cast<const std::uint32_t*>(data_)[at];
    if (type_ == DType::int32) return static_cast<std::int64_t>(static_cast<const std::int32_t*>(data_)[at]);
    return static_cast<const std::uint64_t*>(data_)[at];
  }
  // Null unless they have 32 bits.
  [[nodiscard]] const std::uint32_t* narrow() const {
    return size_of(type_) == 4 ? static_cast<const std::uint32_t*>(data_) : nullptr;
  }

  // Throws, naming the first of `count` that is not below `bound`.
  void check_below(std::uint64_t count, std::uint64_t bound, ThreadPool& workers) const;

 private:
  std::string name_;
  const void* data_;
  std::uint64_t size_;
  DType type_;
};

struct SparseValues {
  static SparseValues of(const std::optional<ConstArray>& vector, std::uint64_t count);

  DType type = DType::float64;
  const std::byte* data = nullptr;  // Null for a pattern.
};

// Every index is in range.
struct CompressedRows {
  static CompressedRows view(const Shape& shape, const Indices& offsets, const Indices& columns, SparseValues values,
                             std::shared_ptr<const void> owner, ThreadPool& workers);
  // Within a row, entries keep their order.
  static CompressedRows gather(const Shape& shape, const Indices& rows, const Indices& columns, SparseValues values,
                               ThreadPool& workers);

  [[nodiscard]] std::uint64_t entries() const { return offsets.back(); }
  [[nodiscard]] CompressedRows transpose(ThreadPool& workers) const;
  [[nodiscard]] std::vector<SparsePart> cut(std::uint32_t block, ThreadPool& workers) const;

  Shape shape;
  std::vector<std::uint64_t> offsets;
  const std::uint32_t* columns = nullptr;
  SparseValues values;
  std::vector<std::shared_ptr<const void>> owners;
};

}  // namespace headrace::flow
