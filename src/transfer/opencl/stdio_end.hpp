#pragma once

#include <cstdio>
#include <optional>

#include "transfer/files/file_end.hpp"

namespace headrace::transfer::opencl {

// A FILE from its position on. Where it is a regular file, its descriptor is used as well, for threads and direct I/O.
class StdioEnd final : public FileEnd {
 public:
  StdioEnd(std::FILE* file, const Plan& plan, bool direct_io);

  Layout begin() override;
  std::size_t move(std::uint64_t offset, std::span<std::byte> piece) override;
  void end(std::uint64_t moved) override;
  [[nodiscard]] std::string place() const override;

 private:
  [[nodiscard]] bool worth_going_by_offset() const;

  std::FILE* const file_;
  const Plan plan_;
  const bool direct_io_;
  std::string name_;
  off_t start_ = -1;
  std::optional<OffsetEnd> by_offset_;
};

}  // namespace headrace::transfer::opencl
