#include "kernels/hash_queue.hpp"

#include <algorithm>
#include <utility>

#include "base/sizes.hpp"
#include "base/trace.hpp"

namespace headrace::kernels {
namespace {

// A job's scratch memory is 32 bytes a leaf and 96 a subtree.
constexpr std::uint32_t kMostLeaves = 9 << 17;
constexpr std::size_t kMostSubtrees = 1 << 17;
constexpr std::uint64_t kStagingSize = 8 * kMiB;

}  // namespace

HashQueue::HashQueue(Stream stream, const std::optional<Blake3Key>& key, std::function<void(const Digest&)> sink)
    : stream_(std::move(stream)),
      shares_host_memory_(stream_.device().backend().shares_host_memory()),
      mode_(blake3::mode_for(key)),
      sink_(std::move(sink)),
      joiner_(mode_) {
  const auto make = stream_.device().backend().kind() == device::Kind::cuda ? make_cuda_hasher : make_host_hasher;
  filling_.hasher = make(stream_);
  running_.hasher = make(stream_);
}

// A GPU gets through a chunk in 60 ns, so this has to be quicker still. Fields are set in place, because copying a
// struct that was just put together stalls the CPU.
void HashQueue::add(const ConstSpan& part, bool last) {
  if (part.empty() && !last) return;
  const bool reached = part.memory() == Memory::device || shares_host_memory_;
  std::uint64_t offset = 0;
  do {
    const std::uint64_t size = std::min<std::uint64_t>(part.size() - offset, blake3::kSubtree);
    if (filling_.leaves >= kMostLeaves || filling_.subtrees.size() == kMostSubtrees) launch();
    const std::byte* data = reached ? part.data() + offset : stage(part.subspan(offset, size));
    offset += size;
    blake3::Subtree& subtree = filling_.subtrees.emplace_back();
    subtree.data = data;
    subtree.counter = counter_;
    subtree.size = static_cast<std::uint32_t>(size);
    subtree.first_leaf = filling_.leaves;
    subtree.last = last && offset == part.size();
    filling_.leaves += subtree.leaves();
    counter_ = subtree.last ? 0 : counter_ + subtree.leaves();
  } while (offset < part.size());
}

const std::byte* HashQueue::stage(ConstSpan bytes) {
  if (filling_.staged_size + bytes.size() > kStagingSize) launch();
  Job& job = filling_;
  if (job.staged.size() == 0) {
    job.gathered = {stream_.device(), kStagingSize};
    job.staged = {stream_.device(), kStagingSize};
  }
  // Earlier work on the stream may still be writing these bytes.
  if (!std::exchange(caught_up_, true)) stream_.synchronize();
  std::copy_n(bytes.data(), bytes.size(), job.gathered.data() + job.staged_size);
  return job.staged.span().data() + std::exchange(job.staged_size, job.staged_size + bytes.size());
}

void HashQueue::launch() {
  if (filling_.subtrees.empty()) return;
  if (const std::uint64_t size = filling_.staged_size) {
    stream_.copy(filling_.staged.span().subspan(0, size), filling_.gathered.span().subspan(0, size));
  }
  filling_.hasher->start(filling_.subtrees, mode_);
  std::swap(filling_, running_);
  collect(filling_);
}

void HashQueue::drain() {
  launch();
  collect(running_);
  caught_up_ = false;
}

void HashQueue::collect(Job& job) {
  if (job.subtrees.empty()) return;
  const TraceScope trace("collect hashes");
  const std::span<const blake3::Words> values = job.hasher->values();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (job.subtrees[i].root()) {
      sink_(std::bit_cast<Digest>(values[i]));
    } else if (const std::optional<Digest> digest = joiner_.add(values[i], job.subtrees[i].last)) {
      sink_(*digest);
    }
  }
  job.subtrees.clear();
  job.leaves = 0;
  job.staged_size = 0;
}

}  // namespace headrace::kernels
