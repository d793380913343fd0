/* The forms of <shmem.h> that choose a function by type: overloads in C++, and _Generic in C11. */
#ifndef HEADRACE_SHMEM_GENERIC_H
#define HEADRACE_SHMEM_GENERIC_H
#pragma GCC system_header

/* clang-format off */
#if !defined(__cplusplus)
HEADRACE_SHMEM_OLD_LONG(HEADRACE_SHMEM_DECLARE)
#endif

#if defined(__cplusplus) && !defined(HEADRACE_SHMEM_NO_OVERLOADS)
extern "C++" {

#define HEADRACE_SHMEM_OVERLOAD(R, NAME, OP, E, ARGUMENTS, ...) \
  inline R shmem##OP(__VA_ARGS__) { return shmem##NAME ARGUMENTS; }
#define HEADRACE_SHMEM_OVERLOAD_BOTH(R, NAME, OP, E, ARGUMENTS, ...) \
  inline R shmem##OP(__VA_ARGS__) { return shmem##NAME ARGUMENTS; } \
  inline R shmem##OP(shmem_ctx_t ctx, __VA_ARGS__) { return shmem_ctx##NAME(ctx, HEADRACE_SHMEM_UNPACK ARGUMENTS); }

HEADRACE_SHMEM_DISTINCT_RMA(HEADRACE_SHMEM_TRANSFERS, HEADRACE_SHMEM_OVERLOAD_BOTH)
HEADRACE_SHMEM_DISTINCT_EXTENDED_AMO(HEADRACE_SHMEM_EXCHANGES, HEADRACE_SHMEM_OVERLOAD_BOTH)
HEADRACE_SHMEM_DISTINCT_AMO(HEADRACE_SHMEM_COUNTS, HEADRACE_SHMEM_OVERLOAD_BOTH)
HEADRACE_SHMEM_DISTINCT_BITWISE_AMO(HEADRACE_SHMEM_MASKS, HEADRACE_SHMEM_OVERLOAD_BOTH)
HEADRACE_SHMEM_DISTINCT_WAIT(HEADRACE_SHMEM_WAITS, HEADRACE_SHMEM_OVERLOAD)
HEADRACE_SHMEM_DISTINCT_WAIT(HEADRACE_SHMEM_SET_WAITS, HEADRACE_SHMEM_OVERLOAD)
HEADRACE_SHMEM_DISTINCT_RMA(HEADRACE_SHMEM_COLLECTIVES, HEADRACE_SHMEM_OVERLOAD)
HEADRACE_SHMEM_DISTINCT_BITWISE(HEADRACE_SHMEM_BITWISE_REDUCTIONS, HEADRACE_SHMEM_OVERLOAD)
HEADRACE_SHMEM_DISTINCT_RMA(HEADRACE_SHMEM_ORDERED_REDUCTIONS, HEADRACE_SHMEM_OVERLOAD)
HEADRACE_SHMEM_DISTINCT_ARITHMETIC(HEADRACE_SHMEM_ARITHMETIC_REDUCTIONS, HEADRACE_SHMEM_OVERLOAD)
inline int shmem_sync(shmem_team_t team) { return shmem_team_sync(team); }

/* Deprecated by the specification. */
HEADRACE_SHMEM_OLD_WAIT(HEADRACE_SHMEM_OLD_WAITS, HEADRACE_SHMEM_OVERLOAD)
#define HEADRACE_SHMEM_OVERLOAD_OLD_EXCHANGES(F, N, T) \
  inline T shmem_fetch(const T* source, int pe) { return shmem##N##_fetch(source, pe); } \
  inline void shmem_set(T* dest, T value, int pe) { shmem##N##_set(dest, value, pe); } \
  inline T shmem_swap(T* dest, T value, int pe) { return shmem##N##_swap(dest, value, pe); }
#define HEADRACE_SHMEM_OVERLOAD_OLD_COUNTS(F, N, T) \
  inline void shmem_add(T* dest, T value, int pe) { shmem##N##_add(dest, value, pe); } \
  inline T shmem_fadd(T* dest, T value, int pe) { return shmem##N##_fadd(dest, value, pe); } \
  inline void shmem_inc(T* dest, int pe) { shmem##N##_inc(dest, pe); } \
  inline T shmem_finc(T* dest, int pe) { return shmem##N##_finc(dest, pe); } \
  inline T shmem_cswap(T* dest, T cond, T value, int pe) { return shmem##N##_cswap(dest, cond, value, pe); }
HEADRACE_SHMEM_DISTINCT_EXTENDED_AMO(HEADRACE_SHMEM_OVERLOAD_OLD_EXCHANGES, )
HEADRACE_SHMEM_DISTINCT_AMO(HEADRACE_SHMEM_OVERLOAD_OLD_COUNTS, )

}
#elif !defined(__cplusplus) && defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L

#define HEADRACE_SHMEM_CASE(OP, N, T) , T: shmem##N##OP
#define HEADRACE_SHMEM_CTX_CASE(OP, N, T) , T: shmem_ctx##N##OP
#define HEADRACE_SHMEM_PICK(TYPES, OP, POINTER) _Generic(*(POINTER) HEADRACE_SHMEM_##TYPES(HEADRACE_SHMEM_CASE, OP))
/* For the operations whose first argument may be a context. */
#define HEADRACE_SHMEM_POINTER(FIRST, SECOND) _Generic((FIRST), shmem_ctx_t: (SECOND), default: (FIRST))
#define HEADRACE_SHMEM_EITHER(TYPES, OP, FIRST, SECOND, ...) _Generic((FIRST), \
  shmem_ctx_t: _Generic(*HEADRACE_SHMEM_POINTER(FIRST, SECOND) HEADRACE_SHMEM_##TYPES(HEADRACE_SHMEM_CTX_CASE, OP)), \
  default: _Generic(*HEADRACE_SHMEM_POINTER(FIRST, SECOND) HEADRACE_SHMEM_##TYPES(HEADRACE_SHMEM_CASE, OP)))
#define HEADRACE_SHMEM_PICK_SYNC(FIRST, ...) _Generic((FIRST), shmem_team_t: shmem_team_sync, default: shmem_sync)

#define shmem_put(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _put, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_get(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _get, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_put_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _put_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_get_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _get_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_put_signal(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _put_signal, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_put_signal_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _put_signal_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_iput(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _iput, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_iget(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _iget, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_p(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _p, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_g(...) HEADRACE_SHMEM_EITHER(DISTINCT_RMA, _g, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch(...) HEADRACE_SHMEM_EITHER(DISTINCT_EXTENDED_AMO, _atomic_fetch, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_EXTENDED_AMO, _atomic_fetch_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_set(...) HEADRACE_SHMEM_EITHER(DISTINCT_EXTENDED_AMO, _atomic_set, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_swap(...) HEADRACE_SHMEM_EITHER(DISTINCT_EXTENDED_AMO, _atomic_swap, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_swap_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_EXTENDED_AMO, _atomic_swap_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_add(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_add, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_add(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_fetch_add, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_fetch_add_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_inc(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_inc, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_inc(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_fetch_inc, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_fetch_inc_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_compare_swap(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_compare_swap, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_AMO, _atomic_compare_swap_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_and(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_and, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_and(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_fetch_and, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_fetch_and_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_or(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_or, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_or(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_fetch_or, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_fetch_or_nbi, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_xor(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_xor, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_xor(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_fetch_xor, __VA_ARGS__, 0)(__VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) HEADRACE_SHMEM_EITHER(DISTINCT_BITWISE_AMO, _atomic_fetch_xor_nbi, __VA_ARGS__, 0)(__VA_ARGS__)

#define shmem_wait_until(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _wait_until, ivars)(ivars, __VA_ARGS__)
#define shmem_test(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _test, ivars)(ivars, __VA_ARGS__)
#define shmem_wait_until_all(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _wait_until_all, ivars)(ivars, __VA_ARGS__)
#define shmem_wait_until_all_vector(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _wait_until_all_vector, ivars)(ivars, __VA_ARGS__)
#define shmem_wait_until_any(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _wait_until_any, ivars)(ivars, __VA_ARGS__)
#define shmem_wait_until_any_vector(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _wait_until_any_vector, ivars)(ivars, __VA_ARGS__)
#define shmem_wait_until_some(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _wait_until_some, ivars)(ivars, __VA_ARGS__)
#define shmem_wait_until_some_vector(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _wait_until_some_vector, ivars)(ivars, __VA_ARGS__)
#define shmem_test_all(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _test_all, ivars)(ivars, __VA_ARGS__)
#define shmem_test_all_vector(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _test_all_vector, ivars)(ivars, __VA_ARGS__)
#define shmem_test_any(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _test_any, ivars)(ivars, __VA_ARGS__)
#define shmem_test_any_vector(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _test_any_vector, ivars)(ivars, __VA_ARGS__)
#define shmem_test_some(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _test_some, ivars)(ivars, __VA_ARGS__)
#define shmem_test_some_vector(ivars, ...) HEADRACE_SHMEM_PICK(DISTINCT_WAIT, _test_some_vector, ivars)(ivars, __VA_ARGS__)

#define shmem_broadcast(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_RMA, _broadcast, dest)(team, dest, __VA_ARGS__)
#define shmem_collect(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_RMA, _collect, dest)(team, dest, __VA_ARGS__)
#define shmem_fcollect(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_RMA, _fcollect, dest)(team, dest, __VA_ARGS__)
#define shmem_alltoall(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_RMA, _alltoall, dest)(team, dest, __VA_ARGS__)
#define shmem_alltoalls(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_RMA, _alltoalls, dest)(team, dest, __VA_ARGS__)
#define shmem_max_reduce(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_RMA, _max_reduce, dest)(team, dest, __VA_ARGS__)
#define shmem_min_reduce(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_RMA, _min_reduce, dest)(team, dest, __VA_ARGS__)
#define shmem_and_reduce(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_BITWISE, _and_reduce, dest)(team, dest, __VA_ARGS__)
#define shmem_or_reduce(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_BITWISE, _or_reduce, dest)(team, dest, __VA_ARGS__)
#define shmem_xor_reduce(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_BITWISE, _xor_reduce, dest)(team, dest, __VA_ARGS__)
#define shmem_sum_reduce(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_ARITHMETIC, _sum_reduce, dest)(team, dest, __VA_ARGS__)
#define shmem_prod_reduce(team, dest, ...) HEADRACE_SHMEM_PICK(DISTINCT_ARITHMETIC, _prod_reduce, dest)(team, dest, __VA_ARGS__)
#define shmem_sync(...) HEADRACE_SHMEM_PICK_SYNC(__VA_ARGS__, 0)(__VA_ARGS__)

/* Deprecated by the specification. */
#define shmem_wait(ivar, cmp_value) shmem_wait_until(ivar, SHMEM_CMP_NE, cmp_value)
#define shmem_fetch(...) shmem_atomic_fetch(__VA_ARGS__)
#define shmem_set(...) shmem_atomic_set(__VA_ARGS__)
#define shmem_swap(...) shmem_atomic_swap(__VA_ARGS__)
#define shmem_cswap(...) shmem_atomic_compare_swap(__VA_ARGS__)
#define shmem_inc(...) shmem_atomic_inc(__VA_ARGS__)
#define shmem_finc(...) shmem_atomic_fetch_inc(__VA_ARGS__)
#define shmem_add(...) shmem_atomic_add(__VA_ARGS__)
#define shmem_fadd(...) shmem_atomic_fetch_add(__VA_ARGS__)

#endif
/* clang-format on */

#endif
