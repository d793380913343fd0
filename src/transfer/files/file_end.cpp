#include "transfer/files/file_end.hpp"

#include <climits>

#include "base/error.hpp"

namespace headrace::transfer {
namespace {

// Enough to keep a disk's queue from running empty.
constexpr unsigned kDirectWriters = 4;

}  // namespace

FileEnd::Layout OffsetEnd::begin() {
  if (!file_) fail(Errc::io, "{} a file: it is closed", to_string(operation_));
  const std::uint64_t lead = file_->direct() ? offset_ % kDirectUnit : 0;
  if (operation_ == Operation::read) return {UINT_MAX, lead};
  return file_->direct() ? Layout{kDirectWriters, lead} : Layout{.most_threads = 2, .takes_turns = true};
}

std::size_t OffsetEnd::move(std::uint64_t offset, std::span<std::byte> piece) {
  if (file_->suits_direct(offset_ + offset, piece)) suited_direct_ = true;
  if (operation_ == Operation::read) return file_->read(offset_ + offset, piece);
  file_->write(offset_ + offset, piece);
  return piece.size();
}

std::string OffsetEnd::place() const { return fmt::format("{} at offset {}", file_->file().path(), offset_); }

}  // namespace headrace::transfer
