#pragma once

#include <bit>

#include "shmem/api/call.hpp"
#include "shmem/operations.hpp"

namespace headrace::shmem::api {

void update(shmem_ctx_t context, void* word, const Atomic& atomic, int pe);
std::uint64_t fetch(shmem_ctx_t context, const void* word, const Atomic& atomic, int pe);
void fetch_later(shmem_ctx_t context, void* into, const void* word, const Atomic& atomic, int pe);

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <class T>
Atomic make_atomic(Atomic::Kind kind, T operand, T expected = {}) {
  return {kind, sizeof(T), std::bit_cast<BitsOf<T>>(operand), std::bit_cast<BitsOf<T>>(expected)};
}

template <class T>
T fetch_as(Call<T> call, const T* word, const Atomic& atomic, int pe) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(fetch(call.context, word, atomic, pe)));
}

// An update in its three forms: without the old value, with it, and with it later.
#define HEADRACE_SHMEM_IMPLEMENT_UPDATE(KIND, PLAIN, FETCHING)                   \
  template <class T>                                                             \
  void PLAIN(Call<T> call, T* word, T value, int pe) {                           \
    update(call.context, word, make_atomic(Atomic::KIND, value), pe);            \
  }                                                                              \
  template <class T>                                                             \
  T FETCHING(Call<T> call, T* word, T value, int pe) {                           \
    return fetch_as(call, word, make_atomic(Atomic::KIND, value), pe);           \
  }                                                                              \
  template <class T>                                                             \
  void FETCHING##_nbi(Call<T> call, T* into, T* word, T value, int pe) {         \
    fetch_later(call.context, into, word, make_atomic(Atomic::KIND, value), pe); \
  }

HEADRACE_SHMEM_IMPLEMENT_UPDATE(swap, on_atomic_set, on_atomic_swap)
HEADRACE_SHMEM_IMPLEMENT_UPDATE(add, on_atomic_add, on_atomic_fetch_add)
HEADRACE_SHMEM_IMPLEMENT_UPDATE(bit_and, on_atomic_and, on_atomic_fetch_and)
HEADRACE_SHMEM_IMPLEMENT_UPDATE(bit_or, on_atomic_or, on_atomic_fetch_or)
HEADRACE_SHMEM_IMPLEMENT_UPDATE(bit_xor, on_atomic_xor, on_atomic_fetch_xor)

template <class T>
void on_atomic_inc(Call<T> call, T* word, int pe) {
  on_atomic_add(call, word, T{1}, pe);
}

template <class T>
T on_atomic_fetch_inc(Call<T> call, T* word, int pe) {
  return on_atomic_fetch_add(call, word, T{1}, pe);
}

template <class T>
void on_atomic_fetch_inc_nbi(Call<T> call, T* into, T* word, int pe) {
  on_atomic_fetch_add_nbi(call, into, word, T{1}, pe);
}

template <class T>
T on_atomic_fetch(Call<T> call, const T* word, int pe) {
  return fetch_as(call, word, {Atomic::fetch, sizeof(T)}, pe);
}

template <class T>
void on_atomic_fetch_nbi(Call<T> call, T* into, const T* word, int pe) {
  fetch_later(call.context, into, word, {Atomic::fetch, sizeof(T)}, pe);
}

template <class T>
T on_atomic_compare_swap(Call<T> call, T* word, T expected, T value, int pe) {
  return fetch_as(call, word, make_atomic(Atomic::compare_swap, value, expected), pe);
}

template <class T>
void on_atomic_compare_swap_nbi(Call<T> call, T* into, T* word, T expected, T value, int pe) {
  fetch_later(call.context, into, word, make_atomic(Atomic::compare_swap, value, expected), pe);
}

}  // namespace headrace::shmem::api
