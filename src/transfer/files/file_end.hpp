#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>

#include "base/internal.hpp"
#include "transfer/files/disk_file.hpp"
#include "transfer/plan.hpp"

namespace headrace::transfer {

// The file's half of one read or write. Offsets count from the start of the transfer. Any call may throw.
class HEADRACE_INTERNAL FileEnd {
 public:
  struct Layout {
    // With one thread, the pieces come in order.
    unsigned most_threads = 1;
    // How far into a ring the first byte should lie, for the pieces to suit direct I/O.
    std::uint64_t lead = 0;
    // The file admits one call at a time. A second thread can still fetch its piece from memory meanwhile.
    bool takes_turns = false;
  };

  virtual ~FileEnd() = default;

  // When the command's turn has come.
  virtual Layout begin() = 0;
  // Reads or writes one piece. Only a read comes short, and only at the end of the file.
  virtual std::size_t move(std::uint64_t offset, std::span<std::byte> piece) = 0;
  // After `begin` has succeeded, whatever followed: the first `moved` bytes are whole.
  virtual void end(std::uint64_t /*moved*/) {}

  // Such as "data.bin at offset 100".
  [[nodiscard]] virtual std::string place() const = 0;
  [[nodiscard]] virtual bool used_direct_io() const { return false; }
};

// A file from a given offset on. A null `file` is one that was closed.
class HEADRACE_INTERNAL OffsetEnd final : public FileEnd {
 public:
  OffsetEnd(std::shared_ptr<DiskFile> file, std::uint64_t offset, Operation operation)
      : file_(std::move(file)), offset_(offset), operation_(operation) {}

  Layout begin() override;
  std::size_t move(std::uint64_t offset, std::span<std::byte> piece) override;
  [[nodiscard]] std::string place() const override;
  [[nodiscard]] bool used_direct_io() const override { return suited_direct_ && file_->direct(); }

 private:
  const std::shared_ptr<DiskFile> file_;
  const std::uint64_t offset_;
  const Operation operation_;
  std::atomic<bool> suited_direct_ = false;
};

}  // namespace headrace::transfer
