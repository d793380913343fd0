#pragma once

#include "shmem/api/call.hpp"
#include "shmem/memory/segments.hpp"

namespace headrace::shmem::api {

struct SignalArguments {
  std::uint64_t* word;
  std::uint64_t value;
  int operation;
};

Signal make_signal(const Segments& segments, const SignalArguments& arguments, int pe);
// Strides count elements.
Layout make_layout(std::uint64_t count, std::uint64_t element, std::ptrdiff_t to_stride, std::ptrdiff_t from_stride);
// A local buffer that is to hold something.
void check_buffer(const void* buffer);

void put(shmem_ctx_t context, void* dest, const void* source, std::uint64_t bytes, int pe, Completion completion);
void get(shmem_ctx_t context, void* dest, const void* source, std::uint64_t bytes, int pe, Completion completion);
void put_signal(shmem_ctx_t context, void* dest, const void* source, std::uint64_t bytes, const SignalArguments& signal,
                int pe, Completion completion);
void put_strided(shmem_ctx_t context, void* dest, const void* source, const Layout& layout, int pe);
void get_strided(shmem_ctx_t context, void* dest, const void* source, const Layout& layout, int pe);
// The value is in host memory.
void put_value(shmem_ctx_t context, void* dest, const void* value, std::uint64_t bytes, int pe);
void get_value(shmem_ctx_t context, void* value, const void* source, std::uint64_t bytes, int pe);

template <class E>
void on_put(Call<E> call, void* dest, const void* source, size_t count, int pe) {
  put(call.context, dest, source, size_of_array(count, sizeof(E)), pe, Completion::blocking);
}

template <class E>
void on_put_nbi(Call<E> call, void* dest, const void* source, size_t count, int pe) {
  put(call.context, dest, source, size_of_array(count, sizeof(E)), pe, Completion::deferred);
}

template <class E>
void on_get(Call<E> call, void* dest, const void* source, size_t count, int pe) {
  get(call.context, dest, source, size_of_array(count, sizeof(E)), pe, Completion::blocking);
}

template <class E>
void on_get_nbi(Call<E> call, void* dest, const void* source, size_t count, int pe) {
  get(call.context, dest, source, size_of_array(count, sizeof(E)), pe, Completion::deferred);
}

template <class E>
void on_put_signal(Call<E> call, void* dest, const void* source, size_t count, uint64_t* word, uint64_t value,
                   int operation, int pe) {
  put_signal(call.context, dest, source, size_of_array(count, sizeof(E)), {word, value, operation}, pe,
             Completion::blocking);
}

template <class E>
void on_put_signal_nbi(Call<E> call, void* dest, const void* source, size_t count, uint64_t* word, uint64_t value,
                       int operation, int pe) {
  put_signal(call.context, dest, source, size_of_array(count, sizeof(E)), {word, value, operation}, pe,
             Completion::deferred);
}

template <class E>
void on_iput(Call<E> call, void* dest, const void* source, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count,
             int pe) {
  put_strided(call.context, dest, source, make_layout(count, sizeof(E), to_stride, from_stride), pe);
}

template <class E>
void on_iget(Call<E> call, void* dest, const void* source, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count,
             int pe) {
  get_strided(call.context, dest, source, make_layout(count, sizeof(E), to_stride, from_stride), pe);
}

template <class T>
void on_p(Call<T> call, T* dest, T value, int pe) {
  put_value(call.context, dest, &value, sizeof value, pe);
}

template <class T>
T on_g(Call<T> call, const T* source, int pe) {
  T value;
  get_value(call.context, &value, source, sizeof value, pe);
  return value;
}

}  // namespace headrace::shmem::api
