#pragma once

#include <memory>
#include <span>

#include "headrace/chunking.hpp"
#include "headrace/device.hpp"
#include "kernels/blake3_core.hpp"

// What a back end implements. `start` queues work and returns, so the layer above can keep two jobs going and prepare
// one while the other runs. Input is memory that the device's kernels reach. Destruction waits for queued work.
namespace headrace::kernels {

// Finds the bytes after which a rule could cut.
class Scanner {
 public:
  virtual ~Scanner() = default;
  // The most that one scan takes.
  [[nodiscard]] virtual std::uint64_t slice_size() const = 0;
  // The bytes lie at `position` in their input, which says where its windows start.
  virtual void start(ConstSpan bytes, std::uint64_t position) = 0;
  // The first candidate in [from, to), or `to`. A whole window must end at `from`, which never decreases within a scan.
  virtual std::uint64_t first_candidate(std::uint64_t from, std::uint64_t to) = 0;
};

class SubtreeHasher {
 public:
  virtual ~SubtreeHasher() = default;
  // There is at least one subtree. They stay in place until `values` returns.
  virtual void start(std::span<const blake3::Subtree> subtrees, const blake3::Mode& mode) = 0;
  // One for each subtree: its digest if it is a root, otherwise its chaining value. Valid until the next start.
  virtual std::span<const blake3::Words> values() = 0;
};

std::unique_ptr<Scanner> make_host_gear_scanner(const Stream& stream);
std::unique_ptr<Scanner> make_host_window_scanner(const Stream& stream, const WindowOptions& window);
std::unique_ptr<Scanner> make_cuda_scanner(const Stream& stream, const ChunkerOptions& options);
std::unique_ptr<SubtreeHasher> make_host_hasher(const Stream& stream);
std::unique_ptr<SubtreeHasher> make_cuda_hasher(const Stream& stream);

}  // namespace headrace::kernels
