#include "formats/pickle.hpp"

#include <algorithm>
#include <vector>

#include <fmt/core.h>

namespace headrace::formats {
namespace {

using Id = ObjectGraph::Id;
using Kind = ObjectGraph::Kind;
constexpr Id kOpaque = ObjectGraph::kOpaque;

class Scanner {
 public:
  explicit Scanner(Cursor input) : input_(input) {}

  Pickle run() && {
    require(input_.fixed<std::uint8_t>() == 0x80);  // PROTO
    const auto protocol = input_.fixed<std::uint8_t>();
    require(protocol >= 2 && protocol <= 5);
    for (std::uint8_t opcode = 0; (opcode = input_.fixed<std::uint8_t>()) != '.';) {  // STOP
      require(++opcodes_ <= kMostOpcodes);
      step(opcode);
    }
    const Id root = pop();
    return {std::move(graph_), root};
  }

 private:
  // Python's pickletools defines the opcodes. Those that its picklers write only below protocol 2 are left out.
  void step(std::uint8_t opcode) {
    // clang-format off
    switch (opcode) {
      case 0x95: return input_.skip(8);                                  // FRAME
      case '(':  return marks_.push_back(stack_.size());                 // MARK
      case '0':  return drop_from(last(1));                              // POP
      case '1':  return drop_from(pop_mark());                           // POP_MARK
      case '2':  return push(stack_[last(1)]);                           // DUP
      case 'q':  return remember(input_.fixed<std::uint8_t>());          // BINPUT
      case 'r':  return remember(input_.fixed<std::uint32_t>());         // LONG_BINPUT
      case 0x94: return remember(memo_.size());                          // MEMOIZE
      case 'h':  return recall(input_.fixed<std::uint8_t>());            // BINGET
      case 'j':  return recall(input_.fixed<std::uint32_t>());           // LONG_BINGET

      case 'N': case 0x88: case 0x89: return push(kOpaque);              // NONE, NEWTRUE, NEWFALSE
      case 'G':  return push_opaque(8);                                  // BINFLOAT
      case 0x82: case 0x83: case 0x84:                                   // EXT1, EXT2, EXT4
        return push_opaque(1U << (opcode - 0x82));
      case 'C':  return push_opaque(input_.fixed<std::uint8_t>());       // SHORT_BINBYTES
      case 'B': case 0x8b:                                               // BINBYTES, LONG4
        return push_opaque(input_.fixed<std::uint32_t>());
      case 0x8e: case 0x96:                                              // BINBYTES8, BYTEARRAY8
        return push_opaque(input_.fixed<std::uint64_t>());
      case 'K':  return push_integer(input_.fixed<std::uint8_t>());      // BININT1
      case 'M':  return push_integer(input_.fixed<std::uint16_t>());     // BININT2
      case 'J':  return push_integer(input_.fixed<std::int32_t>());      // BININT
      case 0x8a: return push_long(input_.fixed<std::uint8_t>());         // LONG1
      case 'I':  return push(graph_.add_text(Kind::integer, line()));    // INT
      case 'U': case 0x8c:                                               // SHORT_BINSTRING, SHORT_BINUNICODE
        return push_string(input_.fixed<std::uint8_t>());
      case 'T': case 'X':                                                // BINSTRING, BINUNICODE
        return push_string(input_.fixed<std::uint32_t>());
      case 0x8d: return push_string(input_.fixed<std::uint64_t>());      // BINUNICODE8
      case 'c':  return push_global();                                   // GLOBAL
      case 0x93: return join_global();                                   // STACK_GLOBAL

      case ')': case ']': case '}': case 0x8f:                           // EMPTY_TUPLE, _LIST, _DICT, _SET
        return gather(Kind::container, stack_.size());
      case 0x85: case 0x86: case 0x87:                                   // TUPLE1, TUPLE2, TUPLE3
        return gather(Kind::container, last(opcode - 0x84));
      case 't': case 0x91: return gather(Kind::container, pop_mark());   // TUPLE, FROZENSET
      case 'R': case 0x81: return gather(Kind::object, last(2));         // REDUCE, NEWOBJ
      case 0x92: return gather(Kind::object, last(3));                   // NEWOBJ_EX
      case 'o':  return gather(Kind::object, pop_mark());                // OBJ
      case 'Q':  return gather(Kind::persistent, last(1));               // BINPERSID
      case 'a':  return append(last(1), ObjectGraph::kItem);             // APPEND
      case 'e': case 0x90: return append(pop_mark(), ObjectGraph::kItem);  // APPENDS, ADDITEMS
      case 'b':  return append(last(1), ObjectGraph::kPart);             // BUILD
      case 's':  return set_items(last(2));                              // SETITEM
      case 'u':  return set_items(pop_mark());                           // SETITEMS
      default:   throw Malformed();
    }
    // clang-format on
  }

  // What lies below the last mark is out of reach.
  std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

  // Where the last `count` entries of the stack begin.
  std::size_t last(std::size_t count) const {
    require(stack_.size() - floor() >= count);
    return stack_.size() - count;
  }

  std::size_t pop_mark() {
    require(!marks_.empty());
    const std::size_t mark = marks_.back();
    marks_.pop_back();
    return mark;
  }

  void push(Id id) { stack_.push_back(id); }
  void drop_from(std::size_t begin) { stack_.resize(begin); }

  Id pop() {
    const Id id = stack_[last(1)];
    stack_.pop_back();
    return id;
  }

  // Picklers count their entries up from 0 or 1.
  void remember(std::size_t index) {
    require(index <= opcodes_);
    if (index >= memo_.size()) memo_.resize(index + 1, kUnset);
    memo_[index] = stack_[last(1)];
  }

  void recall(std::size_t index) {
    require(index < memo_.size() && memo_[index] != kUnset);
    push(memo_[index]);
  }

  std::string line() {
    std::string text;
    for (char next = 0; (next = input_.fixed<char>()) != '\n'; text += next)
      require(text.size() < kLongestPickleString);
    return text;
  }

  void push_opaque(std::uint64_t size) {
    input_.skip(size);
    push(kOpaque);
  }

  void push_integer(std::int64_t value) { push(graph_.add_text(Kind::integer, std::to_string(value))); }

  void push_long(std::size_t size) {
    if (size > sizeof(std::int64_t)) return push_opaque(size);
    const std::string_view bytes = input_.take(size);
    std::int64_t value = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(&value));
    push_integer(value);
  }

  void push_string(std::uint64_t size) {
    if (size > kLongestPickleString) return push_opaque(size);
    push(graph_.add_text(Kind::string, input_.take(size)));
  }

  void push_global() {
    const std::string module = line();
    push(graph_.add_text(Kind::global, fmt::format("{}.{}", module, line())));
  }

  void join_global() {
    const Id name = pop();
    const Id module = pop();
    require(graph_.kind(module) == Kind::string && graph_.kind(name) == Kind::string);
    push(graph_.add_text(Kind::global, fmt::format("{}.{}", graph_.text(module), graph_.text(name))));
  }

  // Replaces the entries from `begin` on by a new node that holds them.
  void gather(Kind kind, std::size_t begin) {
    const Id holder = graph_.add_holder(kind);
    move_into(holder, kind == Kind::container ? ObjectGraph::kItem : ObjectGraph::kPart, begin);
    push(holder);
  }

  void append(std::size_t begin, Id key) { move_into(below(begin), key, begin); }

  void set_items(std::size_t begin) {
    const Id holder = below(begin);
    require((stack_.size() - begin) % 2 == 0);
    for (std::size_t i = begin; i < stack_.size(); i += 2) graph_.link(holder, stack_[i], stack_[i + 1]);
    drop_from(begin);
  }

  Id below(std::size_t begin) const {
    require(begin > floor());
    return stack_[begin - 1];
  }

  void move_into(Id holder, Id key, std::size_t begin) {
    for (std::size_t i = begin; i < stack_.size(); ++i) graph_.link(holder, key, stack_[i]);
    drop_from(begin);
  }

  static constexpr Id kUnset = UINT32_MAX;

  Cursor input_;
  ObjectGraph graph_;
  std::vector<Id> stack_;
  std::vector<std::uint32_t> marks_;
  std::vector<Id> memo_;
  std::uint64_t opcodes_ = 0;
};

}  // namespace

Pickle scan_pickle(Reader& reader, Region region) {
  require(region.size <= kLargestPickle);
  return Scanner(Cursor(reader, region, kLargeRead)).run();
}

}  // namespace headrace::formats
