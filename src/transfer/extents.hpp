#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/file.hpp"
#include "headrace/transfer.hpp"

namespace headrace::transfer {

struct Extent {
  std::shared_ptr<const PosixFile> file;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// One read of many extents, which may fail one by one.
class ExtentRead {
 public:
  // Lays the extents end to end in `into`, whose size is their sum.
  ExtentRead(std::vector<Extent> extents, Span into, const Stream& stream);

  // Waits until the bytes are in place, and gives each extent's failure, if it had one. The other extents are whole.
  // Throws where the device failed.
  [[nodiscard]] std::vector<std::optional<Error>> wait() const;

 private:
  class Extents;

  std::shared_ptr<Extents> extents_;
  Transfer transfer_;
};

}  // namespace headrace::transfer
