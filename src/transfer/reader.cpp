#include "transfer/reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "device/host/host.hpp"
#include "transfer/job.hpp"
#include "transfer/ring.hpp"

namespace headrace::transfer {
namespace {

// More threads than this only contend for the page cache, and each costs two pinned slots.
constexpr unsigned kMostThreads = 16;

}  // namespace

std::vector<std::optional<Error>> Read::wait() const {
  done_.wait();
  return job_->failures();
}

Reader::Reader(Stream stream)
    : stream_(std::move(stream)), threads_(std::min(stream_.device().backend().workers().size(), kMostThreads)) {
  if (!stream_.device().backend().shares_host_memory()) ring_ = std::make_unique<Ring>(stream_, threads_.size());
}

Reader::~Reader() { device::settle(stream_); }

Read Reader::read_async(std::vector<Extent> extents, Span into) {
  Read read;
  read.job_ = std::make_shared<Job>(std::move(extents));
  if (read.job_->size() != into.size()) {
    fail(Errc::invalid_argument, "read {} bytes into a span of {}: the sizes must be equal", read.job_->size(),
         into.size());
  }
  if (!ring_) {
    device::launch(stream_, [this, job = read.job_, into](device::HostBackend& host) {
      threads_.parallel_for(divide_up(into.size(), kPiece), [&](std::size_t piece) {
        const std::uint64_t offset = piece * kPiece;
        job->fetch(offset, {host.address(into) + offset, std::min(kPiece, into.size() - offset)});
      });
    });
  } else if (!into.empty()) {
    ring_->queue(read.job_, into);
  }
  read.done_ = stream_.record();
  return read;
}

}  // namespace headrace::transfer
