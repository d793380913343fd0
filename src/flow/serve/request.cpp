#include "flow/serve/request.hpp"

#include <unordered_map>

#include "flow/graph/soundness.hpp"
#include "flow/graph/transcripts.hpp"

namespace headrace::flow {
namespace {

constexpr std::size_t kMostNodes = 1 << 19;

struct Location {
  std::uint32_t file = kNone;
  std::string path;
  bool is_memory = false;
  std::uint64_t offset = 0;
  std::uint32_t swapped_width = 0;
  FileVersion opened;
};

void transcribe(auto& archive, Like<Location> auto& it) {
  archive(it.file, it.path, it.is_memory, it.offset, it.swapped_width, it.opened.size, it.opened.seconds,
          it.opened.nanoseconds);
}

void check_count(std::uint64_t nodes) {
  if (nodes > kMostNodes)
    fail(Errc::unsupported, "a server takes up to {} operators at once, not {}; run the job in parts", kMostNodes,
         nodes);
}

class Writer {
 public:
  explicit Writer(const std::shared_ptr<const PosixFile>& own_memory) : own_memory_(own_memory) {}

  Message write(Verb verb, const Request& request) {
    check_count(request.nodes.size());
    packer_(request.scheduler.has_value(), request.scheduler.value_or(Scheduler::planned),
            std::uint64_t{request.nodes.size()});
    for (const NodePtr& node : request.nodes) add(*node);
    packer_(std::uint64_t{request.arrays.size()});
    for (std::size_t index = 0; index < request.arrays.size(); ++index) {
      const Sink& sink = request.sinks[index];
      packer_(numbers_[request.arrays[index].node().get()], sink.access != Access::none,
              sink.endpoint ? locate(*sink.endpoint) : Location());
    }
    return {verb, std::move(packer_.bytes), std::move(files_)};
  }

 private:
  void add(const Node& node) {
    const auto* const map = node.as<Map>();
    const auto* const stencil = node.as<Stencil>();
    if (node.as<Callback>() != nullptr || (map != nullptr && map->name.empty()) ||
        (stencil != nullptr && stencil->weights.empty() && stencil->name.empty())) {
      fail(Errc::unsupported,
           "a server cannot call this program's functions; build the kernel into a library, and name that when the "
           "server starts");
    }
    pack_node(packer_, node);
    std::vector<std::uint32_t> inputs;
    inputs.reserve(node.inputs.size());
    for (const NodePtr& input : node.inputs) inputs.push_back(numbers_[input.get()]);
    packer_(inputs);
    if (const auto* const source = node.as<Source>()) {
      source->endpoint->check_unchanged();
      packer_(locate(*source->endpoint));
    }
    if (const auto* const keep = node.as<Keep>()) packer_(keep->kept ? keep->kept->number : 0);
    numbers_.emplace(&node, numbers_.size());
  }

  Location locate(const Endpoint& endpoint) {
    const FileArray* const array = endpoint.file();
    const std::shared_ptr<const PosixFile>& file = array != nullptr ? array->file : own_memory_;
    const auto [known, fresh] = file_numbers_.emplace(file.get(), files_.size());
    if (fresh) files_.push_back(file);
    if (array == nullptr)
      return {known->second, file->path(), true, reinterpret_cast<std::uintptr_t>(endpoint.memory().data())};
    return {known->second, file->path(), false, array->layout.offset, array->layout.swapped_width, array->opened};
  }

  const std::shared_ptr<const PosixFile>& own_memory_;
  Packer packer_;
  Files files_;
  std::unordered_map<const Node*, std::uint32_t> numbers_;
  std::unordered_map<const PosixFile*, std::uint32_t> file_numbers_;
};

template <std::size_t kIndex = 0>
Node::What read_what(Unpacker& unpacker, std::size_t index) {
  if constexpr (kIndex == std::variant_size_v<Node::What>) {
    fail(Errc::invalid_argument, "the request is malformed: {} is not an operator", index);
  } else {
    if (index != kIndex) return read_what<kIndex + 1>(unpacker, index);
    return unpacker.next<std::variant_alternative_t<kIndex, Node::What>>();
  }
}

class Reader {
 public:
  Reader(const Message& message, const std::shared_ptr<Runtime>& runtime, Holdings& holdings)
      : message_(message), runtime_(runtime), holdings_(holdings), unpacker_(message.body) {}

  Request read() {
    const bool stated = unpacker_.next<bool>();
    if (const auto scheduler = unpacker_.next<Scheduler>(); stated) request_.scheduler = scheduler;
    require(static_cast<unsigned>(request_.scheduler.value_or(Scheduler::planned)) <=
                static_cast<unsigned>(Scheduler::victream_ready_only),
            "a scheduler");
    const auto nodes = unpacker_.next<std::uint64_t>();
    check_count(nodes);
    while (request_.nodes.size() < nodes) request_.nodes.push_back(read_node());
    const auto outputs = unpacker_.next<std::uint64_t>();
    check_count(outputs);
    while (request_.arrays.size() < outputs) {
      const Node& node = *request_.arrays.emplace_back(earlier(unpacker_.next<std::uint32_t>())).node();
      Sink& sink = request_.sinks.emplace_back(Sink{unpacker_.next<bool>() ? Access::file : Access::none});
      const auto location = unpacker_.next<Location>();
      if (sink.access != Access::none && message_.verb == Verb::run) {
        sink.endpoint = open(location, node.type, node.extent);
        sink.access = sink.endpoint->access();
      }
    }
    require(unpacker_.at_end(), "its end");
    return std::move(request_);
  }

 private:
  static void require(bool holds, std::string_view what) {
    if (!holds) fail(Errc::invalid_argument, "the request is malformed: {} makes no sense", what);
  }

  [[nodiscard]] Array earlier(std::uint32_t number) const {
    require(number < request_.nodes.size(), "an operand");
    return Array(request_.nodes[number]);
  }

  NodePtr read_node() {
    const auto type = unpacker_.next<DType>();
    const auto shape = unpacker_.next<Shape>();
    Node::What what = read_what(unpacker_, unpacker_.next<std::uint8_t>());
    std::vector<Array> inputs;
    for (const std::uint32_t number : unpacker_.next<std::vector<std::uint32_t>>()) inputs.push_back(earlier(number));
    const auto location = std::holds_alternative<Source>(what) ? unpacker_.next<Location>() : Location();
    if (const auto number = std::holds_alternative<Keep>(what) ? unpacker_.next<std::uint64_t>() : 0; number != 0) {
      NodePtr kept = holdings_.find(number);
      require(kept && kept->type == type && kept->shape == shape, "a kept array");
      return kept;
    }
    NodePtr node = make_array("read a request", runtime_, type, shape, inputs, std::move(what)).node();
    if (auto* const source = std::get_if<Source>(&node->what)) source->endpoint = open(location, type, node->extent);
    if (auto* const map = std::get_if<Map>(&node->what)) map->functor = kernel(map->name).map;
    if (auto* const stencil = std::get_if<Stencil>(&node->what); stencil != nullptr && stencil->weights.empty()) {
      stencil->functor = kernel(stencil->name).stencil;
      require(std::equal(stencil->halo.begin(), stencil->halo.end(), pad(kernel(stencil->name).halo, 0).begin()),
              "a halo");
    }
    require(is_sound(*node), fmt::format("operator {}", request_.nodes.size()));
    if (node->as<Keep>() != nullptr)
      require(std::exchange(node->inputs.front()->keeper, node).expired(), "keeping twice");
    return node;
  }

  [[nodiscard]] const detail::NamedKernel& kernel(const std::string& name) const {
    const detail::NamedKernel* const found = runtime_->find_kernel(name);
    require(found != nullptr && found->halo.size() <= kRank, "a kernel's name");
    return *found;
  }

  std::shared_ptr<Endpoint> open(const Location& location, DType type, const Extent& extent) {
    require(location.file < message_.files.size(), "a file");
    const std::uint32_t width = location.swapped_width;
    require(location.offset <= INT64_MAX && (width == 0 || (width <= 8 && size_of(type) % width == 0)),
            "a file's layout");
    const std::shared_ptr<const PosixFile> file = holdings_.hold(*message_.files[location.file], location.path);
    const FileLayout layout{location.offset, extent, size_of(type), width};
    return location.is_memory ? make_process_endpoint(file, message_.sender, layout)
                              : make_file_endpoint({file, layout, location.opened});
  }

  const Message& message_;
  const std::shared_ptr<Runtime>& runtime_;
  Holdings& holdings_;
  Unpacker unpacker_;

  Request request_;
};

}  // namespace

Message write_request(Verb verb, const Request& request, const std::shared_ptr<const PosixFile>& own_memory) {
  return Writer(own_memory).write(verb, request);
}

Request read_request(const Message& message, const std::shared_ptr<Runtime>& runtime, Holdings& holdings) {
  return Reader(message, runtime, holdings).read();
}

}  // namespace headrace::flow
