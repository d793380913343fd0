#include "transfer/extents.hpp"

#include <algorithm>
#include <climits>
#include <mutex>

#include "base/error.hpp"
#include "transfer/streams/dispatcher.hpp"

namespace headrace::transfer {

class ExtentRead::Extents final : public FileEnd {
 public:
  explicit Extents(std::vector<Extent> extents) : extents_(std::move(extents)), failures_(extents_.size()) {
    for (const Extent& extent : extents_) ends_.push_back(size() + extent.size);
  }

  [[nodiscard]] std::uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  // Once the read has ended.
  [[nodiscard]] const std::vector<std::optional<Error>>& failures() const { return failures_; }

  Layout begin() override { return {UINT_MAX}; }
  [[nodiscard]] std::string place() const override { return "several files"; }

  std::size_t move(std::uint64_t offset, std::span<std::byte> piece) override {
    std::span<std::byte> into = piece;
    for (std::size_t i = std::upper_bound(ends_.begin(), ends_.end(), offset) - ends_.begin(); !into.empty(); ++i) {
      const Extent& extent = extents_[i];
      const std::uint64_t left = ends_[i] - offset;
      const std::size_t size = std::min<std::uint64_t>(left, into.size());
      try {
        extent.file->read_at(extent.offset + extent.size - left, into.first(size));
      } catch (const Error& error) {
        const std::lock_guard lock(mutex_);
        if (!failures_[i]) failures_[i] = error;
      }
      into = into.subspan(size);
      offset += size;
    }
    return piece.size();
  }

 private:
  const std::vector<Extent> extents_;
  std::vector<std::uint64_t> ends_;
  std::mutex mutex_;
  std::vector<std::optional<Error>> failures_;
};

ExtentRead::ExtentRead(std::vector<Extent> extents, Span into, const Stream& stream)
    : extents_(std::make_shared<Extents>(std::move(extents))) {
  if (extents_->size() != into.size()) {
    fail(Errc::invalid_argument, "read {} bytes into a span of {}: the sizes must be equal", extents_->size(),
         into.size());
  }
  // Not left to the tuner: the time depends more on how many files there are than on any choice.
  const TransferOptions options{stream.device().backend().shares_host_memory() ? Route::mapped : Route::pipelined,
                                kMiB};
  transfer_ = Dispatcher::of(stream).submit_file(stream, {Operation::read, into}, options, extents_);
}

std::vector<std::optional<Error>> ExtentRead::wait() const {
  transfer_.wait();
  return extents_->failures();
}

}  // namespace headrace::transfer
