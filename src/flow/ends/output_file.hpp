#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "base/draft.hpp"
#include "flow/ends/endpoint.hpp"

namespace headrace::flow {

// A .npy file that has no name until it is whole, so that not even a crash leaves part of one. Where the file system
// has no such files, it has a hidden name meanwhile.
class OutputFile {
 public:
  // Takes the space at once, where the file system can.
  OutputFile(const std::filesystem::path& path, DType type, const Shape& shape);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Beyond any symlinks.
  [[nodiscard]] const std::filesystem::path& target() const { return target_; }
  [[nodiscard]] const std::shared_ptr<Endpoint>& endpoint() const { return endpoint_; }

  // All that can fail for want of space, so that it can be done for every output before any is published.
  void seal();
  void publish();

 private:
  void create();

  const std::filesystem::path target_;
  PosixFile folder_;
  std::shared_ptr<PosixFile> file_;
  std::shared_ptr<Endpoint> endpoint_;
  std::optional<Draft> draft_;  // Once it has a name.
};

}  // namespace headrace::flow
