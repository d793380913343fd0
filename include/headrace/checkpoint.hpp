#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/arrays.hpp"
#include "headrace/store.hpp"

// Snapshots of arrays in host or device memory. They are hashed, compared with an earlier snapshot and compressed on
// the device, so only what is new leaves it.
namespace headrace {

namespace store {
struct OpenCheckpoint;
struct SaveOutcome;
}  // namespace store

struct State {
  // Names are UTF-8, and neither empty nor "__metadata__". Boxes of one array share its name, and must cover it.
  std::vector<ConstArray> arrays;
  // Everything else, as one JSON document, or empty.
  std::string values = {};
};

struct SnapshotOptions {
  // [SERIES/]LABEL. Where the label is empty, one is made from the time.
  std::string name;
  // Lets the name be in use. The old snapshot stays until the new one is published.
  bool replace = false;
  // Arrays are stored as their difference from those of the same name there. By default, the newest of the series.
  std::string parent = {};
};

struct CheckpointerOptions {
  // Device memory in which asynchronous saves may hold their copies. What is stated here is kept between saves, which
  // makes their calls quickest. By default each save borrows up to half of what is free, and gives it back.
  std::optional<std::uint64_t> device_memory = {};
  // Pinned memory for what does not fit there. Pinning is slow, so it is always kept. By default, up to a sixteenth of
  // the host's spare memory.
  std::optional<std::uint64_t> host_memory = {};
  // Host memory for the chunks that deltas rest on, for a store that is slow to read. They are then read at every
  // fourth save, not at each, so damage to one may cost three more snapshots before it is noticed.
  std::uint64_t cache_memory = 0;
};

struct CheckpointReport {
  SnapshotInfo snapshot;
  // Of an asynchronous save: what was copied into each kind of memory. The call waited for the rest.
  std::uint64_t captured_device_bytes = 0;
  std::uint64_t captured_host_bytes = 0;
  // Chunks, raw or compressed, that went between the host and the device's own memory.
  std::uint64_t link_bytes = 0;
};

// A save that goes on in the background, with or without this handle. If it fails while nobody is waiting, the cause is
// also written to standard error.
class HEADRACE_API PendingSave {
 public:
  // One that has already ended.
  PendingSave() = default;

  // Once this has happened the device arrays are no longer read, and may be freed or written from any stream.
  [[nodiscard]] Event captured() const;
  // Both throw the save's failure, once it has ended. Without one the snapshot is then durable.
  [[nodiscard]] bool done() const;
  CheckpointReport wait() const;

 private:
  friend class Checkpointer;
  std::shared_ptr<store::SaveOutcome> outcome_;
};

// Copies of arrays, for a save that cannot start yet. They last as long as any copy of this handle.
class HEADRACE_API Capture {
 public:
  // In the order given, without strides.
  [[nodiscard]] const std::vector<ConstArray>& arrays() const& { return arrays_; }
  void arrays() const&& = delete;
  // Let the stream that reads them wait for this.
  [[nodiscard]] const Event& ready() const { return ready_; }

 private:
  friend class Checkpointer;
  std::vector<ConstArray> arrays_;
  Event ready_;
  std::shared_ptr<const void> memory_;
};

struct ArrayInfo {
  std::string name;
  DType type = DType::uint8;
  Shape shape;
};

// A snapshot of state, open for loading. It stays the same one if its name is given to another.
class HEADRACE_API Checkpoint {
 public:
  // Takes a name or "latest", as Store does.
  Checkpoint(const Store& store, std::string_view name);

  [[nodiscard]] const SnapshotInfo& info() const;
  // By name.
  [[nodiscard]] const std::vector<ArrayInfo>& arrays() const;
  [[nodiscard]] const std::string& values() const;

 private:
  friend class Checkpointer;
  std::shared_ptr<store::OpenCheckpoint> open_;
};

// Saves and loads state with one device, and keeps what makes the next time faster. Saves run one at a time, in the
// order of the calls, which any thread may make. Streams and device arrays must be of this device.
class HEADRACE_API Checkpointer {
 public:
  // Takes its working memory now: on a GPU up to 768 MiB, and down to 1 MiB where little is free.
  Checkpointer(const Store& store, const Device& device, const CheckpointerOptions& options = {});
  Checkpointer(Checkpointer&&) noexcept;
  Checkpointer& operator=(Checkpointer&&) noexcept;
  // Waits for pending saves, as the program's exit does.
  ~Checkpointer();

  [[nodiscard]] const Store& store() const;

  // Saves the arrays as they are after the work already on `stream`, without a copy. The snapshot is durable when the
  // call returns.
  CheckpointReport save(State state, const Stream& stream, const SnapshotOptions& options = {}) const;

  // Queues copies of the device arrays on `stream`, so later work there may overwrite them at once. Host arrays are
  // copied during the call, so whatever writes them must have ended. The call waits only while it saves what fits no
  // budget. It throws at a malformed name or array; any other failure belongs to the result.
  [[nodiscard]] PendingSave save_async(State state, const Stream& stream, const SnapshotOptions& options = {}) const;

  // Until every save so far has ended, well or not.
  void wait() const;

  // Fills each array from the one of its name, after the work already on `stream`, and has finished when it returns.
  // One with an offset takes that box. Every mismatch is listed before anything is written, and no byte is written
  // until it has been checked; where some are damaged, the other arrays are still filled.
  void load(const Checkpoint& checkpoint, const std::vector<Array>& into, const Stream& stream) const;

  // One process's share of a JointSave, as `save`. Each `part`, from 0, is saved once. The result is for `publish`.
  [[nodiscard]] std::string save_part(std::string_view ticket, std::uint32_t part, std::vector<ConstArray> arrays,
                                      const Stream& stream) const;
  // The first half of `save_async` alone. What fits no budget goes to ordinary host memory, and the call waits for it.
  [[nodiscard]] Capture capture(const std::vector<ConstArray>& arrays, const Stream& stream) const;

 private:
  struct Engine;

  [[nodiscard]] Engine& engine() const;

  std::unique_ptr<Engine> engine_;
};

// A snapshot that several processes save together, each giving some arrays or boxes of them. One process makes this,
// sends the ticket to all by any means, and collects their results. Nothing is visible until it publishes.
class HEADRACE_API JointSave {
 public:
  JointSave(const Store& store, std::uint32_t parts, const SnapshotOptions& options = {});
  JointSave(JointSave&&) noexcept;
  JointSave& operator=(JointSave&&) noexcept;
  ~JointSave();

  // Bytes, not text; so are the results of the parts.
  [[nodiscard]] const std::string& ticket() const;

  // Takes the result of every part, in any order. A box that several give must be the same in all. Call it once.
  CheckpointReport publish(const std::vector<std::string>& results, std::string_view values = {});

 private:
  struct Leader;
  std::unique_ptr<Leader> leader_;
};

}  // namespace headrace
