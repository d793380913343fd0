#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/internal.hpp"
#include "device/scratch.hpp"
#include "transfer/files/crew.hpp"
#include "transfer/streams/stream_port.hpp"
#include "transfer/tuning/planner.hpp"

namespace headrace::transfer {

// One part of a command, as the caller gives it. A span that is read into or received into is writable.
struct Request {
  Operation operation;
  ConstPitchedSpan span;
  bool direct_io = false;
  bool ipc = false;
};

// Queues transfers on the streams of one device, and lends them pinned memory. It calls the device only on its callers'
// threads: what an ended command held is taken back by the next call.
class HEADRACE_INTERNAL Dispatcher : public std::enable_shared_from_this<Dispatcher> {
 public:
  // The first call loads a kernel, which waits for all that is running on the GPU.
  static Dispatcher& of(const Device& device);
  // Throws where the stream cannot take a transfer now.
  static Dispatcher& of(const Stream& stream);

  explicit Dispatcher(const Device& device);
  // Waits for every command.
  ~Dispatcher();

  // `start` hands the port to the host's half, which must see it through to `finish`.
  Transfer submit(const Stream& stream, const std::vector<Request>& requests, const TransferOptions& options,
                  const std::function<void(std::shared_ptr<Port>)>& start);
  Transfer submit_file(const Stream& stream, const Request& request, const TransferOptions& options,
                       std::shared_ptr<FileEnd> file);

  // Fails the commands whose streams have failed. Their own threads may not ask a device, and so would wait for ever.
  void spread_failure();

 private:
  struct Pending {
    std::shared_ptr<StreamPort> port;
    Event passed;
    Signals* signals;
    device::Pinned<std::byte> staging;
  };

  // A stream runs one command at a time, so all of its commands share one ring and one block of staging memory. No
  // command ever waits for memory that another stream holds.
  struct Lane {
    std::mutex queueing;
    device::Pinned<OrderRing> ring;
    Span counters;
    bool counters_cleared = false;
    device::Pinned<std::byte> staging;
    std::deque<Pending> pending;
    unsigned callers = 0;
  };

  class Caller;

  // These need `mutex_`.
  void take_back_ended();
  Lane& lane_of(const Stream& stream);
  std::vector<Plan> plan(const Device& device, const Lane& lane, const std::vector<Request>& requests,
                         const TransferOptions& options, std::shared_ptr<Tuner>& timer);
  Signals* take_signals(const Device& device);

  Buffer counters_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::unique_ptr<Lane>> lanes_;
  std::vector<std::unique_ptr<Lane>> idle_lanes_;
  std::vector<device::Pinned<Signals>> signal_blocks_;
  std::vector<Signals*> idle_signals_;
  FileCrew crew_;
  const std::shared_ptr<Tuner> device_tuner_;
  const std::shared_ptr<Tuner> host_tuner_;
};

}  // namespace headrace::transfer
