#include "headrace/bloom.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "device/overlap.hpp"
#include "kernels/codes/backend.hpp"
#include "kernels/codes/bloom_rule.hpp"
#include "kernels/codes/staging.hpp"

namespace headrace {
namespace {

using bloom::kHashSize;
using kernels::Staging;

// A hash's 32 bits of place would fill more blocks than these unevenly.
constexpr std::uint64_t kLargestFilter = 32 * kGiB;

std::uint64_t count_hashes(ConstSpan hashes) {
  if (hashes.size() % kHashSize != 0) {
    fail(Errc::invalid_argument, "{} bytes are not a list of hashes: the size must be a multiple of {}", hashes.size(),
         kHashSize);
  }
  return hashes.size() / kHashSize;
}

}  // namespace

struct BloomFilter::State {
  // How many of `count` hashes to take at a time.
  [[nodiscard]] std::uint64_t round_size(std::uint64_t count, ConstSpan hashes, ConstSpan answers) const {
    const device::Backend& backend = stream.device().backend();
    if (!backend.kernels_reach(hashes)) return Staging::kRoom / kHashSize;
    return answers.empty() || backend.kernels_reach(answers) ? count : Staging::kRoom;
  }

  Stream stream;
  Buffer bits;
  kernels::StagingMemory staging;
};

BloomFilter::BloomFilter(const Stream& stream, std::uint64_t size) {
  if (size == 0 || size % sizeof(bloom::Block) != 0 || size > kLargestFilter) {
    fail(Errc::invalid_argument, "a Bloom filter cannot have {} bytes: use a multiple of 32, from 32 bytes to 32 GiB",
         size);
  }
  state_ = std::make_unique<State>(State{stream, {stream.device(), size}});
  (kernels::is_cuda(stream) ? kernels::clear_filter_with_cuda : kernels::clear_filter_on_host)(bits(), stream);
  stream.synchronize();
}

BloomFilter::BloomFilter(BloomFilter&&) noexcept = default;
BloomFilter& BloomFilter::operator=(BloomFilter&&) noexcept = default;
BloomFilter::~BloomFilter() = default;

Span BloomFilter::bits() const { return state_->bits.span(); }

void BloomFilter::insert(ConstSpan hashes) {
  const Stream& stream = state_->stream;
  const std::uint64_t count = count_hashes(hashes);
  const std::uint64_t most = state_->round_size(count, hashes, {});
  for (std::uint64_t done = 0; done < count; done += most) {
    Staging staging(stream, state_->staging);
    const ConstSpan some = staging.input(hashes.subspan(done * kHashSize, std::min(most, count - done) * kHashSize));
    staging.upload();
    (kernels::is_cuda(stream) ? kernels::insert_with_cuda : kernels::insert_on_host)(bits(), some, stream);
    staging.finish();
  }
}

void BloomFilter::query(ConstSpan hashes, Span answers) {
  const Stream& stream = state_->stream;
  const std::uint64_t count = count_hashes(hashes);
  if (answers.size() != count) {
    fail(Errc::invalid_argument, "query {} hashes into {} bytes: the answers take one byte each", count,
         answers.size());
  }
  if (overlap(hashes, answers)) fail(Errc::invalid_argument, "query a filter: the answers overlap the hashes");
  const std::uint64_t most = state_->round_size(count, hashes, answers);
  for (std::uint64_t done = 0; done < count; done += most) {
    const std::uint64_t taken = std::min(most, count - done);
    Staging staging(stream, state_->staging);
    const ConstSpan some = staging.input(hashes.subspan(done * kHashSize, taken * kHashSize));
    const Span theirs = staging.output(answers.subspan(done, taken));
    staging.upload();
    (kernels::is_cuda(stream) ? kernels::query_with_cuda : kernels::query_on_host)(bits(), some, theirs, stream);
    staging.finish();
  }
}

}  // namespace headrace
