#pragma once

#include "base/sizes.hpp"
#include "headrace/transfer.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace headrace::test {

class FileFixture : public DeviceTest {
 protected:
  FileFixture() {
    put_file(folder_ / "input", bytes_);
    input_ = File::open(folder_ / "input");
  }

  [[nodiscard]] Bytes part(std::size_t offset, std::size_t size) const {
    return joined({std::span(bytes_).subspan(offset, size)});
  }

  const Bytes bytes_ = random_bytes(12 * kMiB);
  const TempFolder folder_;
  File input_;
};

}  // namespace headrace::test
