#pragma once

#include "shmem/api/transfers.hpp"
#include "shmem/groups/collectives.hpp"

// Each collective comes for a team, and for the deprecated active sets.
namespace headrace::shmem::api {

Group group_of(shmem_team_t team);
Group group_of(int start, int log_stride, int size, long* words);

void all_to_all(const Group& group, void* dest, const void* source, std::uint64_t count, std::uint64_t element,
                std::ptrdiff_t to_stride, std::ptrdiff_t from_stride);
std::uint64_t reduction_count(int count);

template <class E>
int on_broadcast(Call<E>, shmem_team_t team, void* dest, const void* source, size_t count, int root) {
  broadcast(group_of(team), dest, source, size_of_array(count, sizeof(E)), root, true);
  return 0;
}

template <class E, class... Set>
void on_broadcast(Call<E>, void* dest, const void* source, size_t count, int root, Set... set) {
  broadcast(group_of(set...), dest, source, size_of_array(count, sizeof(E)), root, false);
}

template <class E>
int on_collect(Call<E>, shmem_team_t team, void* dest, const void* source, size_t count) {
  collect(group_of(team), dest, source, size_of_array(count, sizeof(E)), false);
  return 0;
}

template <class E, class... Set>
void on_collect(Call<E>, void* dest, const void* source, size_t count, Set... set) {
  collect(group_of(set...), dest, source, size_of_array(count, sizeof(E)), false);
}

template <class E>
int on_fcollect(Call<E>, shmem_team_t team, void* dest, const void* source, size_t count) {
  collect(group_of(team), dest, source, size_of_array(count, sizeof(E)), true);
  return 0;
}

template <class E, class... Set>
void on_fcollect(Call<E>, void* dest, const void* source, size_t count, Set... set) {
  collect(group_of(set...), dest, source, size_of_array(count, sizeof(E)), true);
}

template <class E>
int on_alltoalls(Call<E>, shmem_team_t team, void* dest, const void* source, ptrdiff_t to_stride, ptrdiff_t from_stride,
                 size_t count) {
  all_to_all(group_of(team), dest, source, count, sizeof(E), to_stride, from_stride);
  return 0;
}

template <class E, class... Set>
void on_alltoalls(Call<E>, void* dest, const void* source, ptrdiff_t to_stride, ptrdiff_t from_stride, size_t count,
                  Set... set) {
  all_to_all(group_of(set...), dest, source, count, sizeof(E), to_stride, from_stride);
}

template <class E>
int on_alltoall(Call<E> call, shmem_team_t team, void* dest, const void* source, size_t count) {
  return on_alltoalls(call, team, dest, source, 1, 1, count);
}

template <class E, class... Set>
void on_alltoall(Call<E> call, void* dest, const void* source, size_t count, Set... set) {
  on_alltoalls(call, dest, source, 1, 1, count, set...);
}

template <class T>
constexpr Reduction reduction_of(Operator operation) {
  if (std::is_floating_point_v<T>) return {operation, Number::real, sizeof(T)};
  if (std::is_signed_v<T>) return {operation, Number::signed_integer, sizeof(T)};
  return {operation, std::is_unsigned_v<T> ? Number::unsigned_integer : Number::complex, sizeof(T)};
}

#define HEADRACE_SHMEM_IMPLEMENT_REDUCTION(NAME, OPERATION)                                                          \
  template <class T>                                                                                                 \
  int NAME##_reduce(Call<T>, shmem_team_t team, T* dest, const T* source, size_t count) {                            \
    reduce(group_of(team), dest, source, count, reduction_of<T>(Operator::OPERATION));                               \
    return 0;                                                                                                        \
  }                                                                                                                  \
  template <class T>                                                                                                 \
  void NAME##_to_all(Call<T>, T* dest, const T* source, int count, int start, int log_stride, int size, T* /*work*/, \
                     long* words) {                                                                                  \
    reduce(group_of(start, log_stride, size, words), dest, source, reduction_count(count),                           \
           reduction_of<T>(Operator::OPERATION));                                                                    \
  }

HEADRACE_SHMEM_IMPLEMENT_REDUCTION(on_and, bit_and)
HEADRACE_SHMEM_IMPLEMENT_REDUCTION(on_or, bit_or)
HEADRACE_SHMEM_IMPLEMENT_REDUCTION(on_xor, bit_xor)
HEADRACE_SHMEM_IMPLEMENT_REDUCTION(on_max, max)
HEADRACE_SHMEM_IMPLEMENT_REDUCTION(on_min, min)
HEADRACE_SHMEM_IMPLEMENT_REDUCTION(on_sum, sum)
HEADRACE_SHMEM_IMPLEMENT_REDUCTION(on_prod, product)

}  // namespace headrace::shmem::api
