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
  // Takes the space at once, where the file system can. Given the `draft` that another process has named, it only
  // writes to that.
  OutputFile(const std::filesystem::path& path, DType type, const Shape& shape, const std::string& draft = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  // Beyond any symlinks.
  [[nodiscard]] const std::filesystem::path& target() const { return target_; }
  [[nodiscard]] const std::shared_ptr<Endpoint>& endpoint() const { return endpoint_; }

  // These two are all that can fail for want of space, so they are done for every output before any is published.
  void sync() const { file_->sync(); }
  const std::string& name_draft();
  // Names it now, for other processes to write to. A job that is killed then leaves it, so this removes any such of the
  // same target.
  const std::string& share_draft();
  void publish();

 private:
  void create();
  [[nodiscard]] std::string label() const;

  const std::filesystem::path target_;
  PosixFile folder_;
  std::shared_ptr<PosixFile> file_;
  std::shared_ptr<Endpoint> endpoint_;
  std::optional<Draft> draft_;  // Once it has a name.
};

}  // namespace headrace::flow
