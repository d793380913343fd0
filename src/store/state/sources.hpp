#pragma once

#include <memory>
#include <vector>

#include "headrace/checkpoint.hpp"
#include "store/state/reserve.hpp"
#include "store/typed/typed_writer.hpp"

namespace headrace::store {

struct Reserves {
  Reserves(const Device& device, const CheckpointerOptions& options);

  std::shared_ptr<Reserve> on_device;
  std::shared_ptr<Reserve> pinned;
};

// Where a save finds the bytes of its arrays. Arrays that are the same memory are one run, and empty ones are none.
class Sources {
 public:
  enum class Copying {
    none,
    what_fits,
    everything,  // And each run in one piece.
  };

  // Queues the copies on `stream`, and makes those of host memory at once.
  Sources(std::vector<ConstArray> arrays, const Stream& stream, const Reserves& reserves, Copying copying);
  Sources(const Sources&) = delete;
  Sources& operator=(const Sources&) = delete;
  // Waits for the copies.
  ~Sources();

  [[nodiscard]] const std::vector<ConstArray>& arrays() const { return arrays_; }
  [[nodiscard]] std::optional<std::size_t> run_of(std::size_t array) const { return run_of_[array]; }
  [[nodiscard]] std::size_t runs() const { return views_.size(); }
  // Those that are still in the caller's memory come first. None may be read before `ready`.
  [[nodiscard]] const std::vector<Stretch>& stretches() const { return stretches_; }
  [[nodiscard]] const Event& ready() const { return ready_; }
  [[nodiscard]] bool needs_callers_memory() const;

  // Only the counts of what was copied.
  [[nodiscard]] const CheckpointReport& report() const { return report_; }

  // Gives the copies' memory back, once nothing reads the stretches any more.
  void release();

 private:
  void find_runs();
  void place(const Reserves& reserves, const Device& device, Copying copying);
  void copy(const Stream& stream);

  const std::vector<ConstArray> arrays_;
  std::vector<std::optional<std::size_t>> run_of_;
  std::vector<kernels::View> views_;
  std::vector<std::uint64_t> sizes_;
  std::vector<Stretch> stretches_;
  std::vector<bool> pageable_;  // For each run.
  std::vector<std::shared_ptr<const void>> memory_;
  Event ready_;
  CheckpointReport report_;
};

}  // namespace headrace::store
