// A merge sort. Each pass takes the pairs to a device and back once, and one merge does for 6 to 25 times its memory.

#include <algorithm>
#include <numeric>

#include "flow/pairs/operators.hpp"
#include "flow/pairs/windows.hpp"

namespace headrace::flow {
namespace {

constexpr std::uint64_t kLongestWindow = 1 << 28;
constexpr std::uint64_t kShortestWindow = 64;
// A window of a merge holds up to two blocks of each run in vain, and should have twice as many again that count.
constexpr std::uint64_t kBlocksForRun = 6;
// The more runs a merge takes, the shorter its blocks are, until planning them costs more than another pass would.
struct FanLimit {
  std::uint64_t most_runs;
  std::uint64_t least_block;
};
constexpr std::array<FanLimit, 3> kFanLimits{{{4, 1}, {64, 32}, {128, 32 << 10}}};

// The pairs that a device sorts at once. They take a little over half of it, and the rest lets copies run ahead.
std::uint64_t choose_window(const Columns& columns) {
  const Sizing& sizing = sizing_of(columns.keys);
  std::uint64_t pair_bytes = 2 * Ordering::ordinal_size(size_of(columns.keys.type())) + 13;
  std::uint64_t widest = 4;
  for (const Array& column : list_columns(columns)) {
    pair_bytes += size_of(column.type());
    widest = std::max<std::uint64_t>(widest, size_of(column.type()));
  }
  const std::uint64_t room = sizing.device_memory - std::min(sizing.device_memory, counter_bytes(0));
  std::uint64_t length = std::min(room / 16 * 9 / pair_bytes, sizing.host_share() / widest * 2);
  if (sizing.tile_size != 0) length = std::min(length, std::min(sizing.tile_size / widest, kLongestWindow) * 64);
  return std::clamp(length, kShortestWindow, kLongestWindow);
}

Columns make_pass(const Columns& columns, std::uint32_t block, std::uint32_t result_block,
                  std::vector<SortWindow> windows) {
  const Sorted pass{block, result_block, std::make_shared<const std::vector<SortWindow>>(std::move(windows))};
  return for_each_column(columns, [&](const Array& column) {
    return make_vector(column, column.type(), length_of(column), {column, columns.keys}, pass);
  });
}

struct FirstPass {
  explicit FirstPass(const Columns& columns)
      : length(length_of(columns.keys)),
        window(choose_window(columns)),
        block(std::min<std::uint64_t>(choose_block(columns), std::bit_floor(window / 8))),
        run(length <= window ? round_up(std::max<std::uint64_t>(length, 1), block) : window / block * block) {
    TaskGraph().expect_values(length / block);
  }

  [[nodiscard]] Columns apply(const Columns& columns, std::uint32_t result_block) const {
    std::vector<SortWindow> windows;
    for (std::uint64_t first = 0; first < length; first += run) {
      SortWindow& each = windows.emplace_back();
      each.count = std::min(run, length - first);
      each.blocks.resize(divide_up(each.count, block));
      std::iota(each.blocks.begin(), each.blocks.end(), first / block);
    }
    return make_pass(columns, block, result_block, std::move(windows));
  }

  const std::uint64_t length;
  const std::uint64_t window;
  const std::uint32_t block;
  const std::uint64_t run;
};

// The least with which no more merges are needed than with the most.
std::uint64_t choose_fan(std::uint64_t runs, std::uint64_t window) {
  const auto count_merges = [&](std::uint64_t fan) {
    int merges = 0;
    for (std::uint64_t left = runs; left > 1; left = divide_up(left, fan)) ++merges;
    return merges;
  };
  std::uint64_t most = 0;
  for (const auto [most_runs, least_block] : kFanLimits)
    most = std::max(most, std::min(most_runs, window / (kBlocksForRun * least_block)));
  const int merges = count_merges(most);
  std::uint64_t fan = 2;
  while (count_merges(fan) > merges) ++fan;
  return fan;
}

}  // namespace

Columns sort_in_runs(const Columns& columns) { return FirstPass(columns).apply(columns, 0); }

bool is_one_run(const Columns& columns) { return length_of(columns.keys) <= choose_window(columns); }

Columns sort(Phases& phases, const Columns& columns) {
  const FirstPass first(columns);
  if (first.length <= first.run) return first.apply(columns, 0);
  const std::uint64_t fan = choose_fan(divide_up(first.length, first.run), first.window);
  const std::uint32_t block =
      std::min<std::uint64_t>(first.block, std::bit_floor(first.window / (kBlocksForRun * fan)));
  TaskGraph().expect_values(first.length / block);
  Columns runs = first.apply(columns, block);
  for (std::uint64_t run = first.run; run < first.length; run *= fan) {
    runs = for_each_column(runs, std::mem_fn(&Array::keep));
    const std::vector<std::uint64_t> first_keys =
        phases.run(list_columns(runs), {first_of_blocks(runs.keys, block)}).front();
    runs = make_pass(runs, block, run * fan < first.length ? block : 0,
                     plan_merges({first.length, block, run / block, first_keys}, fan, first.window));
  }
  return runs;
}

}  // namespace headrace::flow
