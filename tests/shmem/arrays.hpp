#pragma once

#include <array>
#include <cstring>
#include <ostream>
#include <vector>

#include <gtest/gtest.h>

#include "shmem/machine.hpp"

namespace headrace::test {

// The first three are symmetric.
enum class Space { statics, host_heap, device_heap, pageable, pinned, device };
inline constexpr std::array kSpaces{Space::statics,  Space::host_heap, Space::device_heap,
                                    Space::pageable, Space::pinned,    Space::device};

std::ostream& operator<<(std::ostream& out, Space space);

// Memory with given contents. Making and dropping it are collective, and each is a barrier.
class Block {
 public:
  Block(Space space, const void* contents, std::size_t size);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { shmem_barrier_all(); }

  [[nodiscard]] void* address() const { return memory_.get(); }

 private:
  const shmem::Mapping memory_;
};

template <class T>
class Array {
 public:
  Array(Space space, const std::vector<T>& contents)
      : count_(contents.size()), block_(space, contents.data(), count_ * sizeof(T)) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(block_.address()); }
  // These do without the library.
  void write(const std::vector<T>& contents) const {
    machine().copy(data(), contents.data(), contents.size() * sizeof(T));
  }
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> contents(count_);
    machine().copy(contents.data(), data(), count_ * sizeof(T));
    return contents;
  }
  [[nodiscard]] bool holds(const std::vector<T>& bits) const {
    return bits.size() == count_ && std::memcmp(read().data(), bits.data(), count_ * sizeof(T)) == 0;
  }

 private:
  const std::size_t count_;
  const Block block_;
};

// A test for each kind of symmetric memory, on a ring of all PEs.
class OnEachHeap : public testing::TestWithParam<Space> {
 protected:
  const Space heap = GetParam();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  const int next = (me + 1) % pes;
  const int previous = (me + pes - 1) % pes;
};

// NOLINTBEGIN(bugprone-macro-parentheses): it names a type.
#define TEST_ON_EACH_HEAP(Suite)                                                                           \
  using Suite = OnEachHeap;                                                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Space::statics, Space::host_heap, Space::device_heap), \
                           testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

// Calls `check` with a zero of each type.
template <class... Types, class Check>
void for_types(const Check& check) {
  (check(Types{}), ...);
}

}  // namespace headrace::test
