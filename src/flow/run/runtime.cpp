#include "flow/run/runtime.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <list>

#include "base/error.hpp"
#include "base/trace.hpp"
#include "device/backend.hpp"
#include "flow/ends/output_file.hpp"
#include "flow/run/ledger.hpp"

namespace headrace::flow {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

bool overlap(ConstSpan a, ConstSpan b) {
  return !a.empty() && !b.empty() && std::less()(a.data(), b.data() + b.size()) &&
         std::less()(b.data(), a.data() + a.size());
}

// Tiles are written while others are still to be read, and a kept input may be read again in any later run.
void check_overlaps(const std::vector<Output>& outputs, const Job& job) {
  std::vector<ConstSpan> taken;
  for (const Origin& origin : job.origins) taken.push_back(origin.endpoint->memory());
  for (const Output& output : outputs) {
    const Span* const span = std::get_if<Span>(&output.to);
    if (span == nullptr) continue;
    if (std::any_of(taken.begin(), taken.end(), [&](ConstSpan other) { return overlap(*span, other); })) {
      fail(Errc::invalid_argument, "compute {}: its memory overlaps that of an input or another output",
           describe(output.array));
    }
    taken.emplace_back(*span);
  }
}

// Those that the plan reads. A kept input that is all in memory may have changed since.
std::set<const Endpoint*> list_inputs(const Job& job, const Plan& plan) {
  std::set<const Endpoint*> inputs;
  for (const Command& command : plan.commands) {
    if (!command.computes() && command.from.tier == kOutside)
      inputs.insert(job.origin_of(command.value).endpoint.get());
  }
  return inputs;
}

class Destinations {
 public:
  Destinations(const std::vector<Output>& outputs, const Runtime& runtime) {
    for (const Output& output : outputs) {
      std::shared_ptr<Endpoint>& endpoint = endpoints_.emplace_back();
      const Node& node = *output.array.node();
      if (const auto* const path = std::get_if<std::filesystem::path>(&output.to)) {
        if (node.type > DType::complex128 || node.type == DType::bfloat16) {
          fail(Errc::unsupported, "save {}: .npy has no such type; convert it first", describe(output.array));
        }
        const OutputFile& file = files_.emplace_back(*path, node.type, node.shape);
        if (std::count_if(files_.begin(), files_.end(),
                          [&](const OutputFile& other) { return other.target() == file.target(); }) > 1) {
          fail(Errc::invalid_argument, "save to {}: two outputs have that name", path->string());
        }
        endpoint = file.endpoint();
      } else if (const auto* const span = std::get_if<Span>(&output.to)) {
        MemoryLayout layout{.memory = *span, .element_size = size_of(node.type)};
        for (std::size_t axis = 0; axis < kRank; ++axis)
          layout.strides[axis] = strides_of(node.extent)[axis] * layout.element_size;
        endpoint = make_memory_endpoint(layout, runtime.access_to("compute", *span, true), nullptr);
      }
    }
  }

  [[nodiscard]] const std::vector<std::shared_ptr<Endpoint>>& endpoints() const { return endpoints_; }

  // The listener has its last chance to stop the run once the files are on disk, which may take long.
  void publish(const std::function<void(const Progress&)>& progress) {
    if (files_.empty()) return;
    const TraceScope trace("sync");
    for (OutputFile& file : files_) file.seal();
    if (progress) progress({"saving"});
    for (OutputFile& file : files_) file.publish();
  }

 private:
  std::list<OutputFile> files_;
  std::vector<std::shared_ptr<Endpoint>> endpoints_;
};

}  // namespace

bool has_gpu(const Runtime& runtime) { return runtime.tiers().on_gpus(); }

Runtime::Runtime(const EngineOptions& options)
    : scheduler_(options.scheduler),
      tile_bytes_(options.tile_bytes),
      process_(::getpid()),
      tiers_(options),
      machine_(tiers_.survey()),
      lanes_(count_lanes(tiers_.devices().size())) {}

Access Runtime::access_to(const char* action, ConstSpan memory, bool pitched) const {
  const auto all = [&](const auto& holds) {
    return std::all_of(tiers_.devices().begin(), tiers_.devices().end(),
                       [&](const Device& device) { return holds(device.backend()); });
  };
  if (memory.empty()) return Access::memory;
  if (memory.memory() == Memory::device &&
      !all([&](const device::Backend& backend) { return backend.may_hold(memory); })) {
    fail(Errc::invalid_argument, "{} {} bytes at {}: they do not lie within one allocation of {}", action,
         memory.size(), static_cast<const void*>(memory.data()), tiers_.devices().front().name());
  }
  if (pitched && all([&](const device::Backend& backend) { return backend.copies_unaided(memory); }))
    return Access::direct;
  if (memory.memory() == Memory::device &&
      !all([](const device::Backend& backend) { return backend.shares_host_memory(); })) {
    fail(Errc::unsupported, "{}: an array in device memory must have packed rows that do not overlap or run backwards",
         action);
  }
  return Access::memory;
}

std::unique_lock<std::timed_mutex> Runtime::take_turn(const RunOptions& options) {
  if (::getpid() != process_) fail(Errc::unsupported, "an engine does not survive fork; make another in the child");
  if (InsideRun::of(tiers_)) fail(Errc::invalid_argument, "a callback cannot use the engine that called it");
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(100))) {
    if (options.progress) options.progress({"waiting"});
  }
  return lock;
}

Access Runtime::check_output(const Output& output) const {
  const Node& node = *output.array.node();
  if (node.runtime.get() != this)
    fail(Errc::invalid_argument, "compute {}: it belongs to another engine", describe(output.array));
  if (const auto* const span = std::get_if<Span>(&output.to)) {
    if (span->size() != node.bytes() || (span->data() == nullptr && !span->empty())) {
      fail(Errc::invalid_argument, "compute {}: it has {} bytes, and the memory for it {}", describe(output.array),
           node.bytes(), span->size());
    }
    return access_to("compute", *span, true);
  }
  if (std::holds_alternative<std::filesystem::path>(output.to)) return Access::file;
  const Node& beneath = node.as<Rearrange>() != nullptr ? *node.inputs.front() : node;
  if (beneath.as<Keep>() == nullptr && beneath.as<Constant>() == nullptr) {
    fail(Errc::invalid_argument, "compute {}: it is not kept, and has nowhere to go", describe(output.array));
  }
  return Access::none;
}

Runtime::Prepared Runtime::prepare(const std::vector<Output>& outputs, const RunOptions& options) {
  const Clock::time_point start = Clock::now();
  const Scheduler scheduler = options.scheduler.value_or(scheduler_);
  if (scheduler > Scheduler::victream_ready_only)
    fail(Errc::invalid_argument, "{} is not a scheduler", static_cast<int>(scheduler));
  std::vector<Access> sinks(outputs.size());
  std::transform(outputs.begin(), outputs.end(), sinks.begin(),
                 [&](const Output& output) { return check_output(output); });
  Prepared prepared{lower(outputs, sinks, all_kept(), machine_, tile_bytes_)};
  prepared.plan = make_plan(prepared.job.graph, machine_, scheduler);
  prepared.report = describe(prepared.plan, prepared.job.graph, machine_);
  prepared.report.planning_seconds = seconds_since(start);
  return prepared;
}

Report Runtime::plan(const std::vector<Output>& outputs, const RunOptions& options) {
  const auto turn = take_turn(options);
  return prepare(outputs, options).report;
}

Report Runtime::run(const std::vector<Output>& outputs, const RunOptions& options, Part part) {
  const Clock::time_point start = Clock::now();
  const auto turn = take_turn(options);
  const InsideRun inside(tiers_);
  Prepared prepared = prepare(outputs, options);
  check_overlaps(outputs, prepared.job);
  const std::set<const Endpoint*> inputs = list_inputs(prepared.job, prepared.plan);
  for (const Endpoint* input : inputs) input->check_unchanged();
  for (std::size_t device = 0; prepared.job.multiplies && device < tiers_.devices().size(); ++device)
    tiers_.kernels(device).prepare_products();
  Destinations destinations(outputs, *this);
  try {
    tiers_.grow_to(prepared.plan.peaks);
  } catch (...) {
    tiers_.spill().shrink_to(kept_ends()[kSpill]);
    throw;
  }
  Outcome outcome =
      execute({prepared.job, prepared.plan, destinations.endpoints(), options.progress, part}, tiers_, lanes_);
  std::set<const Endpoint*> changed;
  for (const Endpoint* input : inputs) {
    try {
      input->check_unchanged();
    } catch (const Error&) {
      changed.insert(input);
      if (!outcome.failure) outcome.failure = std::current_exception();
    }
  }
  record_kept(prepared, outcome, changed);
  if (prepared.plan.peaks[kSpill] != 0) tiers_.spill().shrink_to(kept_ends()[kSpill]);
  if (outcome.failure) std::rethrow_exception(outcome.failure);
  learn_rates(outcome);
  destinations.publish(options.progress);
  prepared.report.seconds = seconds_since(start);
  return prepared.report;
}

void Runtime::trim() {
  const auto turn = take_turn({});
  tiers_.shrink_to(kept_ends());
}

std::vector<std::shared_ptr<Kept>> Runtime::all_kept() {
  std::vector<std::shared_ptr<Kept>> all;
  for (const std::weak_ptr<Kept>& each : kept_) {
    if (std::shared_ptr<Kept> kept = each.lock()) all.push_back(std::move(kept));
  }
  kept_.assign(all.begin(), all.end());
  return all;
}

std::vector<std::uint64_t> Runtime::kept_ends() {
  std::vector<std::uint64_t> ends(tier_of(tiers_.devices().size()));
  for (const std::shared_ptr<Kept>& kept : all_kept()) {
    for (std::uint32_t tile = 0; tile < kept->copies.size(); ++tile) {
      const std::uint64_t size = footprint(volume(kept->grid.box(kept->grid.position(tile)).size) * kept->element_size);
      for (const auto& [tier, offset] : kept->copies[tile]) ends[tier] = std::max(ends[tier], offset + size);
    }
  }
  return ends;
}

void Runtime::record_kept(const Prepared& prepared, const Outcome& outcome, const std::set<const Endpoint*>& changed) {
  if (prepared.job.keepings.empty()) return;
  std::vector<std::vector<Place>> copies(prepared.job.graph.values.size());
  for (const auto& [value, place] : find_kept(prepared.plan, prepared.job.graph, outcome))
    copies[value].push_back(place);
  for (const Keeping& keeping : prepared.job.keepings) {
    if (!keeping.before && outcome.failure) continue;
    const std::shared_ptr<Kept> kept = keeping.before ? keeping.before : std::make_shared<Kept>();
    *kept = keeping.after;
    const auto first = std::make_move_iterator(copies.begin() + keeping.first);
    kept->copies.assign(first, first + kept->grid.count());
    // Its tiles may be a mix of the old and the new. Without them, every later use fails.
    if (changed.contains(kept->origin.get())) kept->copies.assign(kept->grid.count(), {});
    if (keeping.before) continue;
    kept_.push_back(kept);
    std::get<Keep>(keeping.node->what).kept = kept;
    keeping.node->inputs.clear();
  }
}

void Runtime::learn_rates(const Outcome& outcome) {
  for (std::size_t channel = 0; channel < kChannels; ++channel) {
    const auto [bytes, seconds] = outcome.channels[channel];
    if (bytes >= 64 * kMiB) machine_.channel_rates[channel] = bytes / seconds;
  }
}

}  // namespace headrace::flow
