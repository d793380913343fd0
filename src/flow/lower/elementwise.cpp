// A fused chain is one task for each tile. Its built-in steps become programs; a user's functor runs between them, on
// scratch memory.

#include <algorithm>
#include <map>

#include "flow/lower/builder.hpp"

namespace headrace::flow {
namespace {

using From = Instruction::From;

// One kernel of the task.
struct Step {
  ItemId result;
  std::vector<ItemId> operands;
  Program program;  // Unless it is a functor.
};

template <class T>
std::size_t index_in(std::vector<T>& list, T value) {
  const std::size_t index = std::find(list.begin(), list.end(), value) - list.begin();
  if (index == list.size()) list.push_back(value);
  return index;
}

class Compiler {
 public:
  // `inlined` are the steps that have no memory of their own, in order.
  Compiler(const Items& items, const std::vector<ItemId>& inlined, ItemId result) : items_(items), step_{result} {
    uses_[result] = 1;
    order_.push_back(result);
    count_uses(result);
    std::for_each(inlined.rbegin(), inlined.rend(), [&](ItemId id) {
      if (!uses_.contains(id)) return;
      order_.insert(order_.begin(), id);
      count_uses(id);
    });
  }

  Step run() {
    for (std::size_t at = 0; at < order_.size(); ++at) {
      const ItemId id = order_[at];
      compute(id);
      held_ = id;
      if (at + 1 == order_.size()) break;
      const std::vector<ItemId>& next = items_.all[order_[at + 1]].inputs;
      if (uses_[id] == 1 && std::find(next.begin(), next.end(), id) != next.end()) continue;
      emit({.op = Op::save, .index = static_cast<std::uint8_t>(index_in(slots_, id))});
    }
    return step_;
  }

 private:
  void count_uses(ItemId id) {
    for (const ItemId input : items_.all[id].inputs) ++uses_[input];
  }

  [[nodiscard]] DType natural(ItemId id) const { return natural_type(items_.all[id].node->type); }

  void emit(const Instruction& instruction) { step_.program.code.at(step_.program.length++) = instruction; }

  void emit(Instruction instruction, ItemId operand) {
    if (const auto* const constant = items_.all[operand].node->as<Constant>()) {
      instruction.from = From::constant;
      instruction.constant = constant->word;
    } else {
      const bool in_slot = std::find(slots_.begin(), slots_.end(), operand) != slots_.end();
      instruction.from = in_slot ? From::slot : From::input;
      instruction.index = index_in(in_slot ? slots_ : step_.operands, operand);
    }
    step_.program.wide = step_.program.wide || size_of(natural(operand)) == 8;
    emit(instruction);
  }

  void compute(ItemId id) {
    const Item& item = items_.all[id];
    const DType type = item.node->type;
    step_.program.wide = step_.program.wide || size_of(natural(id)) == 8;
    if (item.inputs.empty()) return emit({.op = Op::set}, id);
    const Op op = item.node->as<Apply>()->op;
    const ItemId first = item.inputs.front();
    const ItemId last = item.inputs.back();
    const Instruction instruction{
        .op = op, .type = natural(first), .result = type, .swapped = held_ == last && held_ != first};
    if (held_ != first && held_ != last) emit({.op = Op::set}, first);
    item.inputs.size() == 1 ? emit(instruction) : emit(instruction, instruction.swapped ? first : last);
    // Each step rounds or wraps to its own type, as it would unfused.
    if (op < Op::minimum && type != natural(id)) emit({.op = Op::convert, .type = natural(id), .result = type});
  }

  const Items& items_;
  std::map<ItemId, std::uint32_t> uses_;
  std::vector<ItemId> order_;
  std::vector<ItemId> slots_;
  ItemId held_ = kNone;
  Step step_;
};

class Chain {
 public:
  Chain(const Items& items, const std::vector<ItemId>& members) : items_(items.all.data()), last_(members.back()) {
    const auto is_functor = [&](ItemId id) { return items_[id].node->as<Map>() != nullptr; };
    std::vector<ItemId> inlined;
    for (const ItemId id : members) {
      const bool feeds_functor = std::any_of(members.begin(), members.end(), [&](ItemId other) {
        return is_functor(other) && std::count(items_[other].inputs.begin(), items_[other].inputs.end(), id) != 0;
      });
      if (is_functor(id)) {
        steps_.push_back({id, items_[id].inputs});
      } else if (feeds_functor || id == last_) {
        steps_.push_back(Compiler(items, inlined, id).run());
      } else {
        inlined.push_back(id);
      }
    }
    lay_out();
  }

  [[nodiscard]] const std::vector<ItemId>& leaves() const { return leaves_; }
  [[nodiscard]] std::uint64_t scratch_bytes() const { return temporaries_ * temporary_bytes_; }

  void operator()(const Call& call) const {
    const Size size = items_[last_].grid.box(call.tile()).size;
    const auto address = [&](ItemId id) {
      if (id == last_) return call.outputs.front();
      const auto leaf = std::find(leaves_.begin(), leaves_.end(), id);
      return leaf != leaves_.end() ? call.inputs[leaf - leaves_.begin()]
                                   : call.scratch + temporary_of_.at(id) * temporary_bytes_;
    };
    for (const Step& step : steps_) {
      const Node& node = *items_[step.result].node;
      if (const auto* const map = node.as<Map>()) {
        std::array<const void*, kMostMapped> inputs{};
        std::transform(step.operands.begin(), step.operands.end(), inputs.begin(), address);
        call.kernels.map(map->functor,
                         {address(step.result), inputs.data(), 0, static_cast<std::uint32_t>(volume(size))});
        continue;
      }
      Evaluation job{.program = step.program,
                     .input_count = static_cast<std::uint32_t>(step.operands.size()),
                     .output = address(step.result),
                     .type = node.type,
                     .size = size};
      for (std::size_t index = 0; index < step.operands.size(); ++index) {
        const Item& operand = items_[step.operands[index]];
        const Size own = operand.grid.box(call.tile()).size;
        Evaluation::Input& input =
            job.inputs.at(index) = {address(step.operands[index]), strides_of(own), operand.node->type,
                                    static_cast<std::uint8_t>(size_of(operand.node->type)), own == size};
        for (std::size_t axis = 0; axis < kRank; ++axis) input.strides[axis] *= own[axis] == 1 ? 0 : 1;
      }
      call.kernels.evaluate(job);
    }
  }

 private:
  void lay_out() {
    std::map<ItemId, std::size_t> last_use;
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      for (const ItemId operand : steps_[at].operands) last_use[operand] = at;
    }
    std::vector<std::size_t> busy_until;
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      for (const ItemId operand : steps_[at].operands) {
        if (!temporary_of_.contains(operand)) index_in(leaves_, operand);
      }
      const ItemId result = steps_[at].result;
      if (result == last_) break;
      auto idle = std::find_if(busy_until.begin(), busy_until.end(), [&](std::size_t until) { return until < at; });
      if (idle == busy_until.end()) idle = busy_until.insert(idle, 0);
      *idle = last_use[result];
      temporary_of_[result] = idle - busy_until.begin();
      temporary_bytes_ = std::max(temporary_bytes_,
                                  footprint(volume(items_[result].grid.tile()) * size_of(items_[result].node->type)));
    }
    temporaries_ = busy_until.size();
  }

  const Item* items_;
  ItemId last_;
  std::vector<Step> steps_;
  std::vector<ItemId> leaves_;
  std::map<ItemId, std::size_t> temporary_of_;
  std::size_t temporaries_ = 0;
  std::uint64_t temporary_bytes_ = 0;
};

}  // namespace

void expand_elementwise(Builder& builder, ItemId id, const std::vector<ItemId>& members) {
  const Chain chain(builder.items(), members);
  builder.begin(builder.stage_over(id, "element-wise"), {chain});
  std::vector<ValueId> inputs(chain.leaves().size());
  builder.for_each_tile(id, [&](const Size& at) {
    std::transform(chain.leaves().begin(), chain.leaves().end(), inputs.begin(),
                   [&](ItemId leaf) { return builder.tile(leaf, at); });
    builder.add(at, inputs, builder.tile(id, at), {.scratch = chain.scratch_bytes()});
  });
}

}  // namespace headrace::flow
