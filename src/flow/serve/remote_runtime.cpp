// An engine that is a server's client.

#include <sys/prctl.h>

#include <chrono>

#include "flow/run/destinations.hpp"
#include "flow/run/turns.hpp"
#include "flow/serve/line.hpp"
#include "flow/serve/request.hpp"

namespace headrace::flow {
namespace {

using Clock = std::chrono::steady_clock;

class RemoteRuntime final : public Runtime {
 public:
  explicit RemoteRuntime(const std::filesystem::path& path) : line_(std::make_shared<Line>(path)) {
    constexpr std::chrono::seconds kPatience(30);
    const auto watch = [&, start = Clock::now()](const Progress& /*progress*/) {
      if (Clock::now() > start + kPatience) line_->hang_up();
    };
    bool barred = false;
    const Bytes welcome = ask({Verb::hello}, watch);
    Unpacker{welcome}(traits_, barred);
    PosixFile memory = PosixFile::open("/proc/self/mem", O_RDWR);
    memory.set_path("the client's memory");
    memory_ = std::make_shared<PosixFile>(std::move(memory));
    // Where Yama is on, the server's faster way to the same memory needs this. A wider leave, as MPI gives, is left
    // alone.
    if (barred && line_->server() != 0) ::prctl(PR_SET_PTRACER, line_->server());
  }

  // A request can only name packed memory, so an array with gaps is copied first.
  [[nodiscard]] std::shared_ptr<Endpoint> reach(const char* action, const MemoryLayout& layout, const Extent& extent,
                                                std::shared_ptr<const void> owner) const override {
    if (layout.memory.memory() == Memory::device) {
      fail(Errc::unsupported, "{}: a server cannot reach this program's device memory; use host memory or a file",
           action);
    }
    if (layout.memory.empty() || layout.is_packed(extent))
      return make_memory_endpoint(layout, Access::memory, std::move(owner));
    const auto copy = std::make_shared<Bytes>(volume(extent) * layout.element_size);
    const Span span(copy->data(), copy->size(), Memory::host);
    const std::shared_ptr<Endpoint> original = make_memory_endpoint(layout, Access::memory, nullptr);
    const Stream stream(Device::open("cpu"));
    // In whole rows, or pieces of one, so that each box is a run of the copy.
    constexpr std::uint64_t kMost = 1 << 30;
    const std::uint64_t rows = std::clamp<std::uint64_t>(kMost / extent[2], 1, extent[1]);
    const Grid grid(extent,
                    {std::max<std::uint64_t>(kMost / (extent[1] * extent[2]), 1), rows, std::min(extent[2], kMost)});
    for (std::uint64_t tile = 0, done = 0; tile < grid.count(); ++tile) {
      const Box box = grid.box(grid.position(tile));
      const Span part = span.subspan(done, volume(box.size) * layout.element_size);
      original->read(box, part, stream);
      done += part.size();
    }
    return make_memory_endpoint(MemoryLayout::packed(span, extent, layout.element_size), Access::memory, copy);
  }

  Report plan(const std::vector<Output>& outputs, const RunOptions& options) override {
    check_caller();
    return submit(Verb::plan, Destinations(outputs, *this, alone_, "plan"), options);
  }

  Report run(const std::vector<Output>& outputs, const RunOptions& options) override {
    const Clock::time_point start = Clock::now();
    check_caller();
    Destinations destinations(outputs, *this, alone_, "run");
    destinations.create_files();
    Report report = submit(Verb::run, destinations, options);
    line_->flush();
    destinations.publish(options.progress);
    report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return report;
  }

  void trim() override {
    check_caller();
    const Turns::Turn turn(turns_, {});
    (void)ask({Verb::trim}, {});
  }

 private:
  Bytes ask(const Message& request, const Line::Listener& listener) {
    std::exception_ptr stopped;
    return line_->ask(request, listener, stopped);
  }

  Report submit(Verb verb, const Destinations& destinations, const RunOptions& options) {
    const InsideRun inside(*this);
    const Turns::Turn turn(turns_, options.progress);
    const Request request{list_nodes(destinations.arrays()), destinations.arrays(), destinations.sinks(),
                          options.scheduler};
    check_overlaps(request.arrays, request.sinks, list_memory(request));
    std::exception_ptr stopped;
    const Bytes reply = line_->ask(write_request(verb, request, memory_), options.progress, stopped);
    Unpacker unpacker(reply);
    auto report = unpacker.next<Report>();
    for (const auto& [index, number] : unpacker.next<std::vector<NewlyKept>>())
      note_kept(*request.nodes.at(index), number);
    if (stopped) std::rethrow_exception(stopped);
    return report;
  }

  // All that the server may read, now or later.
  std::vector<ConstSpan> list_memory(const Request& request) {
    std::vector<ConstSpan> memory;
    for (const NodePtr& node : request.nodes) {
      if (const auto* const source = node->as<Source>()) memory.push_back(source->endpoint->memory());
    }
    std::erase_if(kept_inputs_, std::mem_fn(&std::weak_ptr<Kept>::expired));
    for (const std::weak_ptr<Kept>& each : kept_inputs_) {
      if (const std::shared_ptr<Kept> kept = each.lock()) memory.push_back(kept->origin->memory());
    }
    return memory;
  }

  void note_kept(Node& node, std::uint64_t number) {
    const std::shared_ptr<Kept> kept(new Kept{number}, [line = line_](const Kept* held) {
      line->forget(held->number);
      delete held;
    });
    if (const auto* const source = node.inputs.front()->as<Source>()) {
      kept->origin = source->endpoint;
      kept_inputs_.push_back(kept);
    }
    std::get<Keep>(node.what).kept = kept;
    node.inputs.clear();
  }

  const std::shared_ptr<Line> line_;
  std::shared_ptr<const PosixFile> memory_;
  Ranks alone_;
  Turns turns_;
  std::vector<std::weak_ptr<Kept>> kept_inputs_;
};

}  // namespace

Engine Engine::connect(const std::filesystem::path& socket) { return Engine(std::make_shared<RemoteRuntime>(socket)); }

}  // namespace headrace::flow
