#include "flow/pairs/phases.hpp"

#include "flow/runtime.hpp"

namespace headrace::flow {
namespace {

Array summarise(const Array& vector, DType type, const Blockwise& what) {
  return make_vector(vector, type, divide_up(length_of(vector), what.block), {vector}, what);
}

}  // namespace

std::vector<std::vector<std::uint64_t>> Phases::run(const std::vector<Array>& kept,
                                                    const std::vector<Array>& summaries) {
  std::vector<Output> outputs;
  std::vector<Bytes> stored(summaries.size());
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    stored[index].resize(summaries[index].node()->bytes());
    const Output output{summaries[index], Span(stored[index].data(), stored[index].size(), Memory::host)};
    outputs.push_back(output);
  }
  for (const Array& array : kept) {
    const Output output{array};
    outputs.push_back(output);
  }
  report_ += outputs.front().array.node()->runtime->run(outputs, options_);
  std::vector<std::vector<std::uint64_t>> ordinals(summaries.size());
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    const Keys keys{stored[index].data(), summaries[index].type()};
    for (std::size_t at = 0; at < length_of(summaries[index]); ++at) ordinals[index].push_back(keys.ordinal(at));
  }
  return ordinals;
}

std::vector<Array> list_columns(const Columns& columns) {
  std::vector<Array> all{columns.keys};
  all.insert(all.end(), columns.values.begin(), columns.values.end());
  return all;
}

const Sizing& sizing_of(const Array& array) { return array.node()->runtime->traits().sizing; }

std::uint32_t choose_block(const Columns& columns) {
  // Positions and sums have 8 bytes, whatever the columns have.
  std::uint32_t widest = 8;
  for (const Array& values : columns.values) widest = std::max(widest, size_of(values.type()));
  return sizing_of(columns.keys).block_length(length_of(columns.keys), widest);
}

Array make_vector(const Array& beside, DType type, std::uint64_t length, const std::vector<Array>& inputs,
                  Node::What what) {
  return make_array("pairs", beside.node()->runtime, type, {length}, inputs, std::move(what));
}

Array first_of_blocks(const Array& vector, std::uint32_t block) {
  return summarise(vector, vector.type(), {Blockwise::Kind::first, block});
}
Array last_of_blocks(const Array& vector, std::uint32_t block) {
  return summarise(vector, vector.type(), {Blockwise::Kind::last, block});
}
Array fold_blocks(const Array& vector, std::uint32_t block, Fold fold) {
  return summarise(vector, DType::int64, {Blockwise::Kind::reduce, block, {}, fold});
}

}  // namespace headrace::flow
