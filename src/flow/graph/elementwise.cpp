#include <algorithm>

#include "base/error.hpp"
#include "flow/graph/node.hpp"
#include "flow/graph/promotion.hpp"

namespace headrace::flow {
namespace {

constexpr std::array<std::string_view, 30> kFunctions = {
    "negative",     "absolute",  "invert", "sqrt",       "exp",     "log",          "log1p",      "sin",
    "cos",          "tanh",      "floor",  "ceil",       "add",     "subtract",     "multiply",   "divide",
    "floor_divide", "remainder", "power",  "minimum",    "maximum", "bitwise_and",  "bitwise_or", "bitwise_xor",
    "equal",        "not_equal", "less",   "less_equal", "greater", "greater_equal"};
static_assert(kFunctions.size() == static_cast<std::size_t>(Function::greater_equal) + 1);
static_assert(static_cast<int>(Op::less_equal) == static_cast<int>(Function::less_equal));

const Array* array_in(const Operand& operand) { return std::get_if<Array>(&operand.held); }
const Number* number_in(const Operand& operand) { return std::get_if<Number>(&operand.held); }
DType type_of(const Operand& operand) {
  return array_in(operand) != nullptr ? array_in(operand)->type() : type_of(*number_in(operand));
}

Shape broadcast(const char* action, const std::vector<Array>& arrays) {
  Extent extent{1, 1, 1};
  std::size_t rank = 0;
  for (const Array& array : arrays) {
    rank = std::max(rank, array.shape().size());
    for (std::size_t axis = 0; axis < kRank; ++axis) {
      const std::uint64_t length = array.node()->extent[axis];
      if (extent[axis] == 1) extent[axis] = length;
      if (length == 1 || length == extent[axis]) continue;
      const auto other =
          std::find_if(arrays.begin(), arrays.end(), [&](const Array& each) { return each.node()->extent[axis] != 1; });
      fail(Errc::invalid_argument, "{}: {} and {} do not broadcast together", action, describe(*other),
           describe(array));
    }
  }
  return {extent.end() - rank, extent.end()};
}

Array make(const char* action, Op op, DType type, const std::vector<Array>& operands) {
  return make_array(action, type, broadcast(action, operands), operands, Apply{op});
}

// `beside` gives the engine.
Array as_array(const char* action, const Operand& operand, DType type, const Array& beside) {
  if (const Array* array = array_in(operand)) return array->astype(type);
  if (!fits(*number_in(operand), type))
    fail(Errc::invalid_argument, "{}: the number is out of the range of {}", action, to_string(type));
  return make_array(action, beside.node()->runtime, type, {}, {}, Constant{word_of(*number_in(operand), type)});
}

DType common_type(const char* action, const Operand& a, const Operand& b) {
  for (const Operand* operand : {&a, &b}) {
    if (array_in(*operand) != nullptr) require_arithmetic(action, *array_in(*operand));
    if (!is_arithmetic(type_of(*operand)))
      fail(Errc::unsupported, "{}: a number cannot be {}", action, to_string(type_of(*operand)));
  }
  if (const Number* number = number_in(b); number != nullptr && !number->type) return promote(type_of(a), *number);
  return number_in(a) != nullptr ? promote(type_of(b), *number_in(a)) : promote(type_of(a), type_of(b));
}

[[noreturn]] void refuse_type(const char* action, DType type) {
  fail(Errc::invalid_argument, "{}: it is not defined for {}", action, to_string(type));
}

bool equals(const Operand& operand, double value) {
  const Number* const number = number_in(operand);
  return number != nullptr && std::visit([&](auto own) { return static_cast<double>(own) == value; }, number->value);
}

// Integers are compared exactly, whatever their types.
Array compare(const char* action, Op op, const Operand& a, const Operand& b, const Array& beside) {
  DType type = common_type(action, a, b);
  const auto beyond = [&](const Operand& operand) {
    return number_in(operand) != nullptr && !fits(*number_in(operand), type);
  };
  if (beyond(a) || beyond(b)) type = promote(type_of(a), type_of(b));
  const bool exact = !is_float(type) || is_float(type_of(a)) || is_float(type_of(b));
  if (exact)
    return make(action, op, DType::boolean, {as_array(action, a, type, beside), as_array(action, b, type, beside)});
  // One has 64 bits and no sign, and the other has a sign.
  const Array left = as_array(action, a, type_of(a), beside);
  const Array right = as_array(action, b, type_of(b), beside);
  const bool left_signed = !is_unsigned(left.type());
  const bool if_negative = op == Op::not_equal || (op != Op::equal && left_signed);
  return where((left_signed ? left : right) < 0, if_negative,
               make(action, op, DType::boolean, {left.astype(DType::uint64), right.astype(DType::uint64)}));
}

}  // namespace

std::string_view to_string(Function function) { return kFunctions.at(static_cast<std::size_t>(function)); }

std::optional<Function> parse_function(std::string_view name) {
  const auto* found = std::find(kFunctions.begin(), kFunctions.end(), name);
  return found == kFunctions.end() ? std::nullopt : std::optional(static_cast<Function>(found - kFunctions.begin()));
}

Array Array::astype(DType type) const {
  if (type == this->type()) return *this;
  Array converted = make("astype", Op::convert, type, {*this});
  require_arithmetic("astype", *this);
  require_arithmetic("astype", converted);
  return converted;
}

Array apply(Function function, const Array& operand) {
  const char* const action = to_string(function).data();
  if (function >= Function::add) fail(Errc::invalid_argument, "{}: it takes two operands", action);
  require_arithmetic(action, operand);
  const DType type = operand.type();
  const auto op = static_cast<Op>(function);
  if ((op == Op::negative && type == DType::boolean) || (op == Op::invert && is_float(type))) refuse_type(action, type);
  if (op == Op::invert && type == DType::boolean) return apply(Function::bitwise_xor, operand, true);
  if (op >= Op::floor && !is_float(type)) return operand;
  const DType result = op >= Op::sqrt ? float_for(type) : type;
  return make(action, op, result, {operand.astype(result)});
}

Array apply(Function function, const Operand& left, const Operand& right) {
  const char* const action = to_string(function).data();
  if (function < Function::add) fail(Errc::invalid_argument, "{}: it takes one operand", action);
  const Array* const beside = array_in(left) != nullptr ? array_in(left) : array_in(right);
  if (beside == nullptr) fail(Errc::invalid_argument, "{}: one operand must be an array", action);
  if (function == Function::greater) return compare(action, Op::less, right, left, *beside);
  if (function == Function::greater_equal) return compare(action, Op::less_equal, right, left, *beside);
  const auto op = static_cast<Op>(function);
  if (op >= Op::equal) return compare(action, op, left, right, *beside);

  DType type = common_type(action, left, right);
  if ((op == Op::subtract && type == DType::boolean) || (op >= Op::bitwise_and && is_float(type)))
    refuse_type(action, type);
  if (op == Op::divide && !is_float(type)) type = DType::float64;
  if (op >= Op::floor_divide && op <= Op::power && type == DType::boolean) type = DType::int8;
  const bool squares = op == Op::power && equals(right, 2);
  if (squares && type_of(left) == DType::boolean && type == DType::int64 && !number_in(right)->type) type = DType::int8;
  const Array a = as_array(action, left, type, *beside);
  if (op == Op::power) {
    // NumPy's shortcuts, which also round differently.
    if (squares) return a * a;
    if (equals(right, 0.5)) return apply(Function::sqrt, a);
    const auto* const exponent =
        number_in(right) != nullptr ? std::get_if<std::int64_t>(&number_in(right)->value) : nullptr;
    if (!is_float(type) && exponent != nullptr && *exponent < 0)
      fail(Errc::invalid_argument, "power: integers have no negative powers");
  }
  return make(action, op, type, {a, as_array(action, right, type, *beside)});
}

Array where(const Array& condition, const Operand& if_true, const Operand& if_false) {
  const DType type = common_type("where", if_true, if_false);
  const Array holds = condition.astype(DType::boolean);
  const auto side = [&](Op op, const Operand& value) {
    return make("where", op, type, {as_array("where", value, type, holds), holds});
  };
  return make("where", Op::unite, type, {side(Op::keep_if, if_true), side(Op::keep_unless, if_false)});
}

Array detail::make_map(const std::vector<Array>& inputs, MapFunctor functor) {
  if (inputs.empty() || inputs.size() > kMostMapped)
    fail(Errc::unsupported, "zip: it takes 1 to {} arrays", kMostMapped);
  require_kernel("map", inputs.front(), functor.on_gpu != nullptr);
  const Shape shape = broadcast("zip", inputs);
  std::vector<Array> whole;
  for (const Array& input : inputs) {
    if (const DType wanted = functor.inputs[whole.size()]; input.type() != wanted) {
      fail(Errc::invalid_argument, "map: the functor takes {}, but the array is {}", to_string(wanted),
           describe(input));
    }
    const bool broadcasts = input.node()->extent != pad(shape);
    if (broadcasts) require_arithmetic("broadcast", input);
    whole.push_back(broadcasts ? make_array("zip", input.type(), shape, {input}, Apply{Op::convert}) : input);
  }
  const DType type = functor.output;
  return make_array("zip", type, shape, whole, Map{std::move(functor)});
}

}  // namespace headrace::flow
