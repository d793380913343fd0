#pragma once

#include "shmem/api/call.hpp"
#include "shmem/runtime.hpp"
#include "shmem/watch.hpp"

namespace headrace::shmem::api {

template <class T>
WatchSet make_set(const T* words, size_t count, const int* excluded, int comparison, const T* values, bool value_each) {
  return {words, count, excluded, {comparison, sizeof(T), std::is_signed_v<T>}, values, value_each};
}

// The waits or the tests of a set, against one value or against a value for each word.
#define HEADRACE_SHMEM_IMPLEMENT_WATCH(VERB, SUFFIX, ALL, PATIENCE, PARAMETER, ...)                                 \
  template <class T>                                                                                                \
  ALL VERB##_all##SUFFIX(Call<T>, T* words, size_t count, const int* excluded, int comparison, PARAMETER) {         \
    return static_cast<ALL>(                                                                                        \
        watch_all(Runtime::get().access, make_set(words, count, excluded, comparison, __VA_ARGS__), PATIENCE));     \
  }                                                                                                                 \
  template <class T>                                                                                                \
  size_t VERB##_any##SUFFIX(Call<T>, T* words, size_t count, const int* excluded, int comparison, PARAMETER) {      \
    return watch_any(Runtime::get().access, make_set(words, count, excluded, comparison, __VA_ARGS__), PATIENCE);   \
  }                                                                                                                 \
  template <class T>                                                                                                \
  size_t VERB##_some##SUFFIX(Call<T>, T* words, size_t count, size_t* indices, const int* excluded, int comparison, \
                             PARAMETER) {                                                                           \
    return watch_some(Runtime::get().access, make_set(words, count, excluded, comparison, __VA_ARGS__), PATIENCE,   \
                      indices);                                                                                     \
  }

HEADRACE_SHMEM_IMPLEMENT_WATCH(on_wait_until, , void, Patience::wait, T value, &value, false)
HEADRACE_SHMEM_IMPLEMENT_WATCH(on_wait_until, _vector, void, Patience::wait, const T* values, values, true)
HEADRACE_SHMEM_IMPLEMENT_WATCH(on_test, , int, Patience::test, T value, &value, false)
HEADRACE_SHMEM_IMPLEMENT_WATCH(on_test, _vector, int, Patience::test, const T* values, values, true)

template <class T>
void on_wait_until(Call<T> call, T* word, int comparison, T value) {
  on_wait_until_all(call, word, 1, nullptr, comparison, value);
}

template <class T>
int on_test(Call<T> call, T* word, int comparison, T value) {
  return on_test_all(call, word, 1, nullptr, comparison, value);
}

template <class T>
void on_wait(Call<T> call, T* word, T value) {
  on_wait_until(call, word, SHMEM_CMP_NE, value);
}

}  // namespace headrace::shmem::api
