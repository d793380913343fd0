#pragma once

#include "flow/graph/node.hpp"
#include "flow/packing.hpp"

// The plain data of each kind of node. Endpoints, functions and kept tiles are left out.
namespace headrace::flow {

void transcribe(auto& archive, Like<Stretch> auto& it) { archive(it.first, it.end); }
void transcribe(auto& archive, Like<SortWindow> auto& it) { archive(it.blocks, it.skip, it.count); }
void transcribe(auto& archive, Like<SparsePart> auto& it) {
  archive(it.first_entry, it.entries, it.first_row, it.rows, it.columns);
}

void transcribe(auto& /*archive*/, Like<Source> auto& /*it*/) {}
void transcribe(auto& archive, Like<Constant> auto& it) { archive(it.word); }
void transcribe(auto& archive, Like<Apply> auto& it) { archive(it.op); }
void transcribe(auto& archive, Like<Map> auto& it) { archive(it.name); }
void transcribe(auto& archive, Like<Rearrange> auto& it) { archive(it.from); }
void transcribe(auto& archive, Like<Reduce> auto& it) { archive(it.fold, it.first, it.last); }
void transcribe(auto& archive, Like<Scan> auto& it) { archive(it.axis); }
void transcribe(auto& archive, Like<Product> auto& it) { archive(it.left_transposed, it.right_transposed); }
void transcribe(auto& archive, Like<Stencil> auto& it) {
  archive(it.halo, it.border.edge, it.border.constant, it.weights, it.name);
}
void transcribe(auto& archive, Like<Callback> auto& it) { archive(it.whole); }
void transcribe(auto& archive, Like<Recut> auto& it) { archive(it.start); }
void transcribe(auto& archive, Like<Blockwise> auto& it) { archive(it.kind, it.block, it.notes, it.fold); }
void transcribe(auto& archive, Like<Sorted> auto& it) { archive(it.block, it.result_block, it.windows); }
void transcribe(auto& archive, Like<SparseProduct> auto& it) { archive(it.block, it.parts); }
void transcribe(auto& /*archive*/, Like<Keep> auto& /*it*/) {}

// All but its inputs.
inline void pack_node(Packer& packer, const Node& node) {
  packer(node.type, node.shape, static_cast<std::uint8_t>(node.what.index()));
  std::visit([&](const auto& what) { packer(what); }, node.what);
}

}  // namespace headrace::flow
