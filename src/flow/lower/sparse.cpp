// The tasks of a sparse matrix times a dense one. The dense one is taken in panels of rows that leave most of a device
// free, with a pass over the sparse one for each. A part skips the panels and tiles that its columns miss.

#include <algorithm>

#include "flow/lower/pieces.hpp"

namespace headrace::flow {
namespace {

// What a device moves for each entry, whose factors come from anywhere.
constexpr float kEntryTraffic = 80;

// Rows of a part, no more than a tile of the result has.
struct Slab {
  const SparsePart* part;
  Stretch rows;
  Stretch tiles;  // Of the dense matrix.
};

class Expansion {
 public:
  Expansion(Builder& builder, ItemId id)
      : builder_(builder),
        item_(builder.item(id)),
        dense_(builder.item(item_.inputs[0])),
        what_(*item_.node->as<SparseProduct>()) {
    const std::uint64_t tile_rows = dense_.grid.tile()[1];
    for (const SparsePart& part : *what_.parts) {
      const Stretch tiles{static_cast<std::uint32_t>(part.columns.first / tile_rows),
                          static_cast<std::uint32_t>(divide_up(part.columns.end, tile_rows))};
      for (std::uint64_t first = 0; first < part.rows; first += item_.grid.tile()[1]) {
        const auto end = static_cast<std::uint32_t>(std::min<std::uint64_t>(first + item_.grid.tile()[1], part.rows));
        builder.graph().expect_values(slabs_->size());
        slabs_->push_back({&part, {static_cast<std::uint32_t>(first), end}, tiles});
      }
    }
  }

  std::vector<Piece> add_column(std::uint32_t column, std::uint32_t panel_tiles) {
    std::vector<Piece> pieces;
    for (const Slab& slab : *slabs_)
      pieces.push_back({kNone, slab.part->first_row + slab.rows.first, slab.rows.end - slab.rows.first});
    const std::uint32_t tiles = dense_.grid.counts()[1];
    for (std::uint32_t first = 0; first < tiles; first += panel_tiles)
      add_panel(column, {first, std::min(first + panel_tiles, tiles)}, pieces);
    return pieces;
  }

 private:
  static Stretch common(Stretch a, Stretch b) { return {std::max(a.first, b.first), std::min(a.end, b.end)}; }

  // The inputs of a task are the sparse matrix's arrays, the dense tiles, and the sums so far. With no entries there
  // are none.
  [[nodiscard]] Operation operation(std::uint32_t column, Stretch panel) const {
    const std::size_t arrays = item_.inputs.size() - 1;
    return {[slabs = slabs_, &dense = dense_, block = what_.block, arrays, column, panel](const Call& call) {
      const Slab& slab = (*slabs)[call.at[1]];
      const SparsePart& part = *slab.part;
      const Stretch tiles = common(slab.tiles, panel);
      const std::uint64_t tile_rows = dense.grid.tile()[1];
      SparseMultiplication job{.part_rows = part.rows,
                               .rows = slab.rows,
                               .width = dense.grid.box({0, 0, column}).size[2],
                               .type = dense.node->type,
                               .accumulate = slab.tiles.first < panel.first,
                               .output = call.outputs[0],
                               .scratch = call.scratch};
      if (part.entries != 0) {
        const std::uint64_t entry = part.first_entry % block;
        job.ends = reinterpret_cast<const std::uint32_t*>(call.inputs[0]) + part.first_row % block;
        job.entries_before = part.first_entry;

        job.columns = reinterpret_cast<const std::uint32_t*>(call.inputs[1]) + entry;
        job.values = arrays == 3 ? call.inputs[2] + entry * size_of(job.type) : nullptr;
        job.entries = part.entries;
        std::copy_n(call.inputs.begin() + arrays, tiles.end - tiles.first, job.tiles.begin());
        job.first_dense_row = tiles.first * tile_rows;
        job.dense_rows = std::min(tiles.end * tile_rows, dense.node->extent[1]) - job.first_dense_row;
        job.tile_rows = tile_rows;
      }
      call.kernels.multiply(job);
    }};
  }

  void add_panel(std::uint32_t column, Stretch panel, std::vector<Piece>& pieces) {
    Stage stage{.name = "sparse product",
                .gathers = true,
                .succeeds = builder_.graph().stages.size() != first_stage_,
                .eager = true};
    stage.axes[1] = std::min(builder_.item(item_.inputs[1]).axes[2], builder_.item(item_.inputs[2]).axes[2]);
    stage.counts[1] = slabs_->size();
    builder_.begin(stage, operation(column, panel));
    const std::uint32_t width = dense_.grid.box({0, 0, column}).size[2];
    const std::uint64_t row_bytes = std::uint64_t{width} * size_of(item_.node->type);
    for (std::uint32_t number = 0; number < slabs_->size(); ++number) {
      const SparsePart& part = *(*slabs_)[number].part;
      const Stretch tiles = common((*slabs_)[number].tiles, panel);
      if (part.entries == 0 ? panel.first != 0 : tiles.first >= tiles.end) continue;
      std::vector<ValueId> inputs;
      for (std::size_t input = 1; part.entries != 0 && input < item_.inputs.size(); ++input) {
        inputs.push_back(builder_.first(item_.inputs[input]) +
                         (input == 1 ? part.first_row : part.first_entry) / what_.block);
      }
      for (std::uint32_t tile = tiles.first; tile < tiles.end; ++tile)
        inputs.push_back(builder_.tile(item_.inputs[0], {0, tile, column}));
      Piece& piece = pieces[number];
      const float entries = static_cast<float>(part.entries) * piece.count / part.rows;
      builder_.add_step({0, number, 0}, inputs, piece.value, kNone, piece.count * row_bytes,
                        {.scratch = SparseMultiplication::scratch_bytes(part.entries, width),
                         .traffic = entries * (kEntryTraffic + row_bytes) + piece.count * row_bytes});
    }
  }

  Builder& builder_;
  const Item& item_;
  const Item& dense_;
  const SparseProduct& what_;
  const std::size_t first_stage_ = builder_.graph().stages.size();
  std::shared_ptr<std::vector<Slab>> slabs_ = std::make_shared<std::vector<Slab>>();
};

}  // namespace

void expand_sparse_product(Builder& builder, ItemId id, std::uint64_t panel_bytes) {
  const Item& dense = builder.item(builder.item(id).inputs[0]);
  const std::uint64_t tile_bytes = footprint(volume(dense.grid.tile()) * size_of(dense.node->type));
  const std::uint32_t panel_tiles =
      std::clamp<std::uint64_t>(panel_bytes / tile_bytes, 1, SparseMultiplication::kMostTiles);
  Expansion expansion(builder, id);
  std::vector<std::vector<Piece>> lists(dense.grid.counts()[2]);
  for (std::uint32_t column = 0; column < lists.size(); ++column)
    lists[column] = expansion.add_column(column, panel_tiles);
  assemble(builder, id, 1, lists, Fold::sum);
}

}  // namespace headrace::flow
