#pragma once

#include <atomic>
#include <cstring>

#include "shmem/operations.hpp"

// Copies and atomics on memory that the processor reaches.
namespace headrace::shmem {

// Of 2, 4 or 8 aligned bytes.
inline std::uint64_t load_word(const void* from, std::uint64_t width) {
  if (width == 8) return __atomic_load_n(static_cast<const std::uint64_t*>(from), __ATOMIC_ACQUIRE);
  if (width == 4) return __atomic_load_n(static_cast<const std::uint32_t*>(from), __ATOMIC_ACQUIRE);
  return __atomic_load_n(static_cast<const std::uint16_t*>(from), __ATOMIC_ACQUIRE);
}

inline void store_word(void* to, std::uint64_t value, std::uint64_t width) {
  if (width == 8) return __atomic_store_n(static_cast<std::uint64_t*>(to), value, __ATOMIC_RELEASE);
  __atomic_store_n(static_cast<std::uint32_t*>(to), value, __ATOMIC_RELEASE);
}

inline bool is_word(const void* address, std::uint64_t bytes) {
  return (bytes == 8 || bytes == 4) && (reinterpret_cast<std::uintptr_t>(address) & (bytes - 1)) == 0;
}

// Programs wait for words that puts write. memmove may store a word twice, and so undo the waiter's own reset of it.
inline void copy_bytes(void* to, const void* from, std::uint64_t bytes) {
  if (is_word(to, bytes) && is_word(from, bytes)) return store_word(to, load_word(from, bytes), bytes);
  if (bytes == 2 && (reinterpret_cast<std::uintptr_t>(to) & 1) == 0) {
    std::uint16_t value = 0;
    std::memcpy(&value, from, sizeof value);
    return __atomic_store_n(static_cast<std::uint16_t*>(to), value, __ATOMIC_RELEASE);
  }
  std::memmove(to, from, bytes);
}

inline void copy_on_host(std::byte* to, const std::byte* from, const Layout& layout) {
  for (std::uint64_t i = 0; i < layout.count; ++i) {
    copy_bytes(to + i * layout.to_pitch, from + i * layout.from_pitch, layout.element);
  }
}

template <class Word>
Word update_word(Word& word, const Atomic& atomic) {
  const std::atomic_ref shared(word);
  const auto operand = static_cast<Word>(atomic.operand);
  auto seen = static_cast<Word>(atomic.expected);
  switch (atomic.kind) {
    case Atomic::swap:
      return shared.exchange(operand);
    case Atomic::compare_swap:
      shared.compare_exchange_strong(seen, operand);
      return seen;
    case Atomic::add:
      return shared.fetch_add(operand);
    case Atomic::bit_and:
      return shared.fetch_and(operand);
    case Atomic::bit_or:
      return shared.fetch_or(operand);
    case Atomic::bit_xor:
      return shared.fetch_xor(operand);
    case Atomic::fetch:
      break;
  }
  return shared.load();
}

inline std::uint64_t update_on_host(void* word, const Atomic& atomic) {
  return atomic.width == 8 ? update_word(*static_cast<std::uint64_t*>(word), atomic)
                           : update_word(*static_cast<std::uint32_t*>(word), atomic);
}

}  // namespace headrace::shmem
