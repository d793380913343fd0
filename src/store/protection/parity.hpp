#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "headrace/store.hpp"
#include "store/disk/disk.hpp"

// A file as K stripes of data and M of parity, in checked blocks. The blocks at one place in all the stripes are a row,
// which outlives the loss of any M. docs/format.md has the layout.
namespace headrace::store {

inline constexpr std::uint64_t kParityBlock = 4096;

std::uint64_t size_with_parity(std::uint64_t size, Parity parity);

// Reads the file back from `disk` as it is finished, since the stripes' length depends on its size.
std::unique_ptr<Disk::Output> create_with_parity(Disk& disk, const std::string& path, Parity parity);

class StripedFile final : public Disk::Input {
 public:
  struct Damage {
    std::uint64_t blocks = 0;  // That are wrong, missing or past the end.
    std::uint64_t lost = 0;    // Of those, the ones that cannot be rebuilt.
    bool may_pass = false;     // One of the lost could not be read at all.
  };

  // `rebuilt` counts the blocks that reads had to rebuild.
  StripedFile(std::unique_ptr<Disk::Input> file, std::string path, Parity parity,
              std::shared_ptr<std::atomic<std::uint64_t>> rebuilt);

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> into) const override;

  // Reads every block. With `mended`, also writes the file there as it should be, but for the blocks that are lost.
  Damage examine(Disk::Output* mended = nullptr) const;

 private:
  enum class State { good, bad, unreadable };
  class Rebuilder;

  void find_size();
  // Whole blocks. One that is missing comes as zeros.
  std::vector<State> read_blocks(std::uint64_t first, std::span<std::byte> into) const;

  const std::unique_ptr<Disk::Input> file_;
  const std::string path_;
  const Parity parity_;
  const std::shared_ptr<std::atomic<std::uint64_t>> rebuilt_;
  std::uint64_t size_ = 0;
  std::uint64_t rows_ = 0;  // 0 if every block that tells the size is gone; then `size_` is only what is left.
};

}  // namespace headrace::store
