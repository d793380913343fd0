// What a client asks of a server, as far as the graph that it describes. No socket is opened, and no job is run.

#include "flow/serve/request.hpp"

#include "fuzz/harness.hpp"

namespace headrace::fuzz {
namespace {

using namespace flow;
using flow::Array;

// It knows a kernel of each kind by name, and has no devices.
class IdleRuntime final : public Runtime {
 public:
  IdleRuntime() {
    traits_.kernels = {{"map"}, {"stencil", {}, {}, {1, 1}}};
    traits_.kernels[0].map.inputs = traits_.kernels[1].stencil.inputs = {DType::float32};
    traits_.kernels[0].map.output = traits_.kernels[1].stencil.output = DType::float32;
  }

  [[nodiscard]] std::shared_ptr<Endpoint> reach(const char* /*action*/, const MemoryLayout& /*layout*/,
                                                const Extent& /*extent*/,
                                                std::shared_ptr<const void> /*owner*/) const override {
    refuse();
  }
  Report plan(const std::vector<Output>& /*outputs*/, const RunOptions& /*options*/) override { refuse(); }
  Report run(const std::vector<Output>& /*outputs*/, const RunOptions& /*options*/) override { refuse(); }
  void trim() override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("reading a request runs nothing"); }
};

const std::shared_ptr<Runtime>& runtime() {
  static const std::shared_ptr<Runtime> kRuntime = std::make_shared<IdleRuntime>();
  return kRuntime;
}

// Empty and dated 1970, so that seeds are the same in every process.
const std::shared_ptr<const PosixFile>& file() {
  static const auto kFile = [] {
    PosixFile made = file_holding({});
    const std::array<timespec, 2> times{};
    check(::futimens(made.fd(), times.data()) == 0, "a file's time can be set");
    made.set_path("file");
    return std::make_shared<const PosixFile>(std::move(made));
  }();
  return kFile;
}

Request read_body(ByteView body) {
  Holdings holdings(0);
  return read_request({Verb::run, {body.begin(), body.end()}, {file(), file()}}, runtime(), holdings);
}

bool parse_request(ByteView input) {
  const Request request = read_body(input);
  check(request.sinks.size() == request.arrays.size(), "each result has a sink");
  for (const NodePtr& node : request.nodes) {
    const auto* const source = node->as<Source>();
    if (source == nullptr) continue;
    check(source->endpoint != nullptr, "each input is open");
    // A client would not send a file that has changed.
    if (const FileArray* array = source->endpoint->file(); array != nullptr && array->opened != FileVersion{})
      return true;
  }
  try {
    check(read_body(write_request(Verb::run, request, file()).body).nodes.size() == request.nodes.size(),
          "a request keeps its operators");
  } catch (const Error& error) {
    check(false, std::string("a request can be written again: ") + error.what());
  }
  return true;
}

Array node(DType type, const Shape& shape, const std::vector<Array>& inputs, Node::What what) {
  return make_array("seed", runtime(), type, shape, inputs, std::move(what));
}

std::shared_ptr<Endpoint> endpoint(DType type, const Shape& shape) {
  return make_file_endpoint({file(), {0, pad(shape), static_cast<std::uint32_t>(size_of(type))}});
}

Array input(DType type, const Shape& shape) { return node(type, shape, {}, Source{endpoint(type, shape)}); }

template <class T>
std::shared_ptr<const std::vector<T>> shared(std::vector<T> items) {
  return std::make_shared<const std::vector<T>>(std::move(items));
}

// One for each kind of operator.
Seeds request_seeds() {
  using Kind = Blockwise::Kind;
  constexpr DType kFloat = DType::float32;
  const Array square = input(kFloat, {4, 4});
  const Array keys = input(DType::int64, {8});
  const Array indices = input(DType::uint32, {4});
  const std::vector<Array> results = {
      node(kFloat, {4, 4}, {square, node(kFloat, {}, {}, Constant{1})}, Apply{Op::add}),
      node(kFloat, {4, 4}, {square}, Map{{}, "map"}),
      node(kFloat, {4, 4}, {square}, Rearrange{{0, 2, 1}}),
      node(kFloat, {4, 1}, {square}, Reduce{Fold::max, 2, 2}),
      node(DType::int64, {8}, {keys}, Scan{2}),
      node(kFloat, {4, 4}, {square, square}, Product{true, false}),
      node(kFloat, {4, 4}, {square}, Stencil{{0, 0, 1}, {}, {1, 2, 1}}),
      node(kFloat, {4, 4}, {square}, Stencil{{0, 1, 1}, {}, {}, {}, "stencil"}),
      node(kFloat, {2, 2}, {square}, Recut{{0, 1, 1}}),
      node(DType::int64, {2}, {keys}, Blockwise{Kind::reduce, 4}),
      node(DType::int64, {3}, {keys, input(DType::boolean, {8})},
           Blockwise{Kind::select, 4, shared<Stretch>({{0, 1}, {0, 2}})}),
      node(DType::int64, {8}, {keys, keys}, Blockwise{Kind::take, 4, shared<Stretch>({{0, 1}, {0, 2}})}),
      node(DType::int64, {8}, {keys, keys}, Sorted{4, 0, shared<SortWindow>({{{0, 1}, 0, 8}})}),
      node(kFloat, {4, 4}, {square, indices, indices}, SparseProduct{4, shared<SparsePart>({{0, 4, 0, 4, {0, 4}}})}),
      node(kFloat, {4, 4}, {square}, Keep{})};
  Seeds seeds;
  for (const Array& result : results) {
    const Sink sink{Access::file, endpoint(result.type(), result.shape())};
    seeds.push_back(write_request(Verb::run, {list_nodes({&result, 1}), {result}, {sink}}, file()).body);
  }
  return seeds;
}

}  // namespace

Targets request_targets() {
  return {{"request", parse_request, request_seeds, {Errc::invalid_argument, Errc::unsupported}}};
}

}  // namespace headrace::fuzz
