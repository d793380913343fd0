#include <fmt/format.h>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "headrace/checkpoint.hpp"
#include "store/disk/config.hpp"
#include "store/snapshots/publish.hpp"
#include "store/state/joint.hpp"
#include "store/state/layout.hpp"
#include "store/state/open_checkpoint.hpp"
#include "store/state/save_queue.hpp"

namespace headrace {

using store::SaveOutcome;
using store::Sources;

struct Checkpointer::Engine {
  // What one save needs to write under a lease.
  struct Writing {
    Writing(Engine& engine, store::Lease& lease)
        : index(*engine.store.disk_, &lease),
          reader(index),
          writer(index, lease, engine.lanes.device().backend().workers()),
          meter(engine.store.execution_.progress),
          typed{engine.lanes, reader, writer, engine.cache, meter} {}

    store::Index index;
    store::ChunkReader reader;
    store::ChunkWriter writer;
    ProgressMeter meter;
    store::TypedWriter typed;
  };

  Engine(const Store& store, const Device& device, const CheckpointerOptions& options)
      : store(store), lanes(device), reserves(device, options), cache(options.cache_memory) {}

  void require_own(const Stream& stream) const {
    if (stream.device().name() == lanes.device().name()) return;
    fail(Errc::invalid_argument, "a checkpointer of {} cannot use a stream of {}", lanes.device().name(),
         stream.device().name());
  }

  std::shared_ptr<Sources> take(std::vector<ConstArray> arrays, const Stream& stream, Sources::Copying copying) const {
    require_own(stream);
    return std::make_shared<Sources>(std::move(arrays), stream, reserves, copying);
  }

  std::shared_ptr<SaveOutcome> start(State state, const Stream& stream, const SnapshotOptions& options,
                                     Sources::Copying copying) {
    const store::Name name = store::name_for_saving(options.name);
    const Timestamp time = store::now();
    std::shared_ptr<Sources> sources = take(std::move(state.arrays), stream, copying);
    const bool must_wait = sources->needs_callers_memory();
    auto outcome = std::make_shared<SaveOutcome>();
    outcome->captured = sources->ready();
    outcome->awaited = copying == Sources::Copying::none;
    queue.submit(outcome, options.name,
                 [=, this, sources = std::move(sources), values = std::move(state.values), &outcome = *outcome] {
                   return save(*sources, values, name, options, time, outcome);
                 });
    if (must_wait) outcome->wait_until_let_go();
    return outcome;
  }

  CheckpointReport save(Sources& sources, std::string_view values, const store::Name& name,
                        const SnapshotOptions& options, Timestamp time, SaveOutcome& outcome) {
    using namespace store;
    const TraceScope trace("save state");
    ProtectedDisk& disk = *store.disk_;
    std::vector<SavedShard> shards = describe_shards(sources.arrays());
    require_whole_state(shards, values);
    const Ref parent = admit_save(disk, name, options.replace, options.parent);
    prepare_for_writing(disk);
    Lease lease(disk, Lease::Purpose::save);
    return lease.guard([&] {
      Writing writing(*this, lease);
      const TypedCounts counts = store_shards(sources, parent, writing.typed, shards, [&] { outcome.let_caller_go(); });
      sources.release();
      cache.end_save();
      Record record;
      record.root = store_state(shards, values, writing.writer.putter(), record.info);
      writing.writer.finish();
      record.info.time = time;
      record.info.new_bytes = counts.new_bytes;
      record.info.stored_bytes = writing.writer.written_bytes();
      publish(disk, lease, name, options.replace, record);
      CheckpointReport report = sources.report();
      report.snapshot = record.info;
      report.link_bytes += counts.link_bytes;
      return report;
    });
  }

  store::PartResult save_part(const store::Ticket& ticket, std::uint32_t part, const Sources& sources) {
    using namespace store;
    store_exists(*store.disk_);  // If not, the lease says what is wrong.
    Lease lease(*store.disk_, ticket.lease, ticket.parts, part);
    return lease.guard([&] {
      Writing writing(*this, lease);
      PartResult result{ticket.lease, part, {}, 0, describe_shards(sources.arrays())};
      result.counts = store_shards(sources, ticket.parent, writing.typed, result.shards, {});
      cache.end_save();
      // The publisher merges the index for all.
      writing.writer.finish(false);
      result.stored_bytes = writing.writer.written_bytes();
      return result;
    });
  }

  const Store store;
  store::Lanes lanes;
  const store::Reserves reserves;
  store::BaseCache cache;
  store::SaveQueue queue;
};

Checkpointer::Checkpointer(const Store& store, const Device& device, const CheckpointerOptions& options)
    : engine_(std::make_unique<Engine>(store, device, options)) {}
Checkpointer::Checkpointer(Checkpointer&&) noexcept = default;
Checkpointer& Checkpointer::operator=(Checkpointer&&) noexcept = default;
Checkpointer::~Checkpointer() = default;

Checkpointer::Engine& Checkpointer::engine() const {
  if (!engine_) fail(Errc::invalid_argument, "use a checkpointer that has been moved from");
  return *engine_;
}

const Store& Checkpointer::store() const { return engine().store; }

CheckpointReport Checkpointer::save(State state, const Stream& stream, const SnapshotOptions& options) const {
  return engine().start(std::move(state), stream, options, Sources::Copying::none)->wait();
}

PendingSave Checkpointer::save_async(State state, const Stream& stream, const SnapshotOptions& options) const {
  PendingSave pending;
  pending.outcome_ = engine().start(std::move(state), stream, options, Sources::Copying::what_fits);
  return pending;
}

void Checkpointer::wait() const { engine().queue.wait(); }

void Checkpointer::load(const Checkpoint& checkpoint, const std::vector<Array>& into, const Stream& stream) const {
  const TraceScope trace("load state");
  engine().require_own(stream);
  if (stream.queue().capturing()) fail(Errc::unsupported, "a load cannot be captured in a graph; call it outside");
  store::OpenCheckpoint& open = *checkpoint.open_;
  open.require_loadable(into, stream.device());
  ProgressMeter meter(store().execution_.progress);
  std::uint64_t total = 0;
  for (const Array& array : into) total += store::box_of(array).volume() * size_of(array.type);
  meter.begin("loading", total);
  stream.synchronize();
  store::reading(*open.disk, open.snapshot, [&] {
    const std::vector<std::string> damaged = open.load(into, engine().lanes, meter);
    if (!damaged.empty()) fail(Errc::damaged, "some chunks of '{}' are missing or wrong", fmt::join(damaged, "', '"));
  });
}

std::string Checkpointer::save_part(std::string_view ticket, std::uint32_t part, std::vector<ConstArray> arrays,
                                    const Stream& stream) const {
  const store::Ticket decoded = store::Ticket::decode(ticket);
  if (part >= decoded.parts) {
    fail(Errc::invalid_argument, "this save has parts 0 to {}, not {}", decoded.parts - 1, part);
  }
  const std::shared_ptr<Sources> sources = engine().take(std::move(arrays), stream, Sources::Copying::none);
  const auto outcome = std::make_shared<SaveOutcome>();
  outcome->awaited = true;
  std::string result;
  engine().queue.submit(outcome, {}, [&] {
    result = engine().save_part(decoded, part, *sources).encode();
    return CheckpointReport();
  });
  outcome->wait();
  return result;
}

Capture Checkpointer::capture(const std::vector<ConstArray>& arrays, const Stream& stream) const {
  const std::shared_ptr<Sources> sources = engine().take(arrays, stream, Sources::Copying::everything);
  std::vector<ConstSpan> copies(sources->runs());
  for (const store::Stretch& stretch : sources->stretches()) copies[stretch.run] = std::get<ConstSpan>(stretch.source);
  Capture capture;
  capture.arrays_ = arrays;
  capture.ready_ = sources->ready();
  capture.memory_ = sources;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    capture.arrays_[i].data = sources->run_of(i) ? copies[*sources->run_of(i)] : ConstSpan();
    capture.arrays_[i].strides.clear();
  }
  return capture;
}

}  // namespace headrace
